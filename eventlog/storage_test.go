package eventlog_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"

	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
)

var (
	network   = delta.ID{1}
	formatKey = datastore.RawKey("/format")
	secondKey = datastore.RawKey("/d/0000000001")
)

// filled returns a store of three deltas, whose stamps are their places.
func filled(t *testing.T) datastore.Batching {
	t.Helper()
	store := datastore.NewMapDatastore()
	s, _ := scan(t, store)
	for _, deltas := range [][]delta.Verified{{sign(t, 0, delta.Header{})}, {sign(t, 1, delta.Header{}), sign(t, 2, delta.Header{})}} {
		if _, err := s.Append(t.Context(), deltas, received); err != nil {
			t.Fatal(err)
		}
	}
	return store
}

// scan opens store and returns what became of each record.
func scan(t *testing.T, store datastore.Batching) (s *eventlog.Storage, errs []error) {
	t.Helper()
	s, err := eventlog.OpenStorage(t.Context(), store, network)
	if err != nil {
		t.Fatal(err)
	}
	for record, err := range s.Scan(t.Context()) {
		if int(record.Seq) != len(errs) || err == nil && int(record.Stamp.Wall) != len(errs) {
			t.Fatalf("record %d is %+v", len(errs), record)
		}
		errs = append(errs, err)
	}
	return s, errs
}

func put(t *testing.T, store datastore.Batching, key datastore.Key, value []byte) {
	t.Helper()
	if err := store.Put(t.Context(), key, value); err != nil {
		t.Fatal(err)
	}
}

var received = time.UnixMilli(0x0102030405)

func checksummed(raw []byte) []byte {
	raw = append(slices.Clone(raw), 0, 0, 0, 1, 2, 3, 4, 5)
	return binary.BigEndian.AppendUint32(slices.Clone(raw), crc32.Checksum(raw, crc32.MakeTable(crc32.Castagnoli)))
}

func TestStoredKeysAndValues(t *testing.T) {
	store := filled(t)
	for key, want := range map[datastore.Key][]byte{
		formatKey: []byte("1 " + network.String()),
		secondKey: checksummed(sign(t, 1, delta.Header{}).Delta().Bytes()),
	} {
		if got, err := store.Get(t.Context(), key); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s holds %x, %v; want %x", key, got, err, want)
		}
	}
}

func TestAppendingGoesOnAfterAReopen(t *testing.T) {
	store := filled(t)
	for n := 3; n < 20; n++ { // past 16, where keys sorted wrongly would show
		s, errs := scan(t, store)
		v := sign(t, n, delta.Header{})
		records, err := s.Append(t.Context(), []delta.Verified{v}, received)
		if err = errors.Join(err, errors.Join(errs...)); err != nil || len(errs) != n {
			t.Fatalf("%d records, want %d: %v", len(errs), n, err)
		}
		if d, err := s.Read(t.Context(), records[0].Seq); err != nil || d.ID != v.Delta().ID || !d.Received.Equal(received) {
			t.Fatalf("read back %v, %v", d, err)
		}
	}
}

func TestAStoreOfAnotherFormatOrNetworkIsRefused(t *testing.T) {
	for format, want := range map[string]error{
		"2 " + network.String():     eventlog.ErrNewerFormat,
		"10 laid out another way":   eventlog.ErrNewerFormat,
		"1 " + delta.ID{2}.String(): eventlog.ErrOtherNetwork,
	} {
		store := filled(t)
		put(t, store, formatKey, []byte(format))
		if _, err := eventlog.OpenStorage(t.Context(), store, network); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", format, err, want)
		}
	}
}

func TestADeltaOfANewerFormatIsNotTakenForDamage(t *testing.T) {
	store := filled(t)
	put(t, store, secondKey, checksummed([]byte{delta.Version + 1}))
	if _, errs := scan(t, store); !errors.Is(errs[1], eventlog.ErrNewerFormat) || errors.Is(errs[1], eventlog.ErrDamaged) {
		t.Errorf("got %v", errs)
	}
}

func TestDamageIsReportedAndTheScanGoesOn(t *testing.T) {
	store := filled(t)
	good := checksummed(sign(t, 1, delta.Header{}).Delta().Bytes())
	values := [][]byte{checksummed([]byte{delta.Version})}
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 1 << (i % 8)
		values = append(values, flipped, good[:i])
	}
	for _, value := range values {
		put(t, store, secondKey, value)
		s, errs := scan(t, store)
		_, err := s.Read(t.Context(), 1)
		if len(errs) != 3 || errs[0] != nil || errs[2] != nil || !errors.Is(errs[1], eventlog.ErrDamaged) || !errors.Is(err, eventlog.ErrDamaged) {
			t.Fatalf("%x: scan gave %v, and read %v", value, errs, err)
		}
	}
}

func TestASmallDeltaIsStoredAbridgedAndComesBackWhole(t *testing.T) {
	for _, size := range []int{0, 100, 700, 2000} {
		ops := []delta.Op{{Kind: delta.Write, Content: make([]byte, size)}, {Kind: delta.Add, Content: []byte("erased")}}
		v, err := delta.Sign(key, delta.Header{Network: network, Namespace: "n", Key: delta.ID{2}}, ops)
		if err != nil {
			t.Fatal(err)
		}
		v = v.Without(func(i int) bool { return i == 1 })
		store, raw := datastore.NewMapDatastore(), v.Delta().Bytes()
		s, _ := scan(t, store)
		if _, err := s.Append(t.Context(), []delta.Verified{v, v}, received); err != nil {
			t.Fatal(err)
		}
		const networkEnd, keyEnd, hashEnd = 34, 106, 138
		want := checksummed(slices.Concat([]byte{0, 1, keyEnd - networkEnd}, raw[networkEnd:keyEnd], raw[hashEnd:]))
		if size > 1000 {
			want = checksummed(raw)
		}
		if got, _ := store.Get(t.Context(), secondKey); !bytes.Equal(got, want) {
			t.Errorf("stored %x, want %x", got, want)
		}
		if got, err := s.Read(t.Context(), 1); err != nil || got.ID != v.Delta().ID || !bytes.Equal(got.Bytes(), raw) {
			t.Errorf("with %d bytes of content, read %+v, %v", size, got, err)
		}
	}
}
