package mesh

import (
	"bufio"
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/factmesh/factmesh/internal/limits"
)

// testID is an identity multihash of n.
func testID(n int) peer.ID {
	s := strconv.Itoa(n)
	return peer.ID(append([]byte{0, byte(len(s))}, s...))
}

func at(id int, stamp int64, port int) record {
	return record{testID(id), stamp, []ma.Multiaddr{ma.StringCast(fmt.Sprintf("/ip4/192.0.2.1/tcp/%d", port))}}
}

func TestOwnWordOutranksHearsay(t *testing.T) {
	b := book{}
	b.meet(at(1, 10, 1), time.Now())
	if b.hear(at(1, 10, 2)) || !b.hear(at(1, 99, 3)) || b.hear(at(1, 99, 3)) {
		t.Error("hearsay should be news once, and only if newer")
	}
	if got, want := b[testID(1)].addrs(), slices.Concat(at(1, 0, 1).addrs, at(1, 0, 3).addrs); !sameAddrs(got, want) {
		t.Errorf("after hearsay: %v, want %v", got, want)
	}
	b.meet(at(1, 11, 4), time.Now())
	if got, want := b[testID(1)].addrs(), at(1, 0, 4).addrs; !sameAddrs(got, want) {
		t.Errorf("after its own word: %v, want %v", got, want)
	}
}

func TestHearsayEvictsOnlyHearsay(t *testing.T) {
	b, now := book{}, time.Unix(1, 0)
	for id := range limits.BookPeers - 1 {
		b.meet(at(id, 1, 1), now.Add(time.Duration(id)))
	}
	for id := 1000; id < 2000; id++ {
		b.hear(at(id, int64(id), 1))
	}
	if len(b) != limits.BookPeers || b[testID(0)] == nil || b[testID(1999)] == nil {
		t.Fatal("want every member met, and the newest hearsay")
	}
	b.meet(at(3000, 1, 1), now.Add(time.Hour))
	b.meet(at(3001, 1, 1), now.Add(time.Hour))
	if len(b) != limits.BookPeers || b[testID(1999)] != nil || b[testID(0)] != nil || b.hear(at(4000, 9999, 1)) {
		t.Error("want the hearsay evicted, then the member longest unseen, and no room for more hearsay")
	}
}

func TestLoopbackAndNamesStayOnTheMachine(t *testing.T) {
	r := at(1, 1, 1)
	r.addrs = append(r.addrs, ma.StringCast("/ip4/127.0.0.1/tcp/1"), ma.StringCast("/ip6/::1/tcp/1"),
		ma.StringCast("/dns4/localhost/tcp/1"), ma.StringCast("/dns4/example.invalid/tcp/1"), ma.StringCast("/ip4/0.0.0.0/tcp/1"))
	for _, c := range []struct {
		sentLocal, takenLocal bool
		want                  int
	}{{true, true, 3}, {true, false, 1}, {false, true, 1}} {
		data, err := encodeRecords([]record{r}, c.sentLocal)
		must(t, err)
		got, err := decodeRecords(data, c.takenLocal)
		must(t, err)
		if len(got[0].addrs) != c.want || !got[0].addrs[0].Equal(r.addrs[0]) {
			t.Errorf("%+v: got %v", c, got[0].addrs)
		}
	}
}

func FuzzDecodeRecords(f *testing.F) {
	seed, err := encodeRecords([]record{at(1, 2, 3)}, true)
	must(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		records, _ := decodeRecords(data, false)
		for _, r := range records {
			if len(r.addrs) > limits.PeerAddrs || slices.ContainsFunc(r.addrs, isLoopback) {
				t.Errorf("took %v", r.addrs)
			}
		}
	})
}

func FuzzReadFrame(f *testing.F) {
	f.Add([]byte{0, 0, 0, 0, 1, 'x'})
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := readFrame(bytes.NewReader(data), func(kind) int { return 64 })
		if err != nil {
			return
		}
		var again bytes.Buffer
		w := bufio.NewWriter(&again)
		got.write(w)
		must(t, w.Flush())
		if len(got.body) > 64 || !bytes.HasPrefix(data, again.Bytes()) {
			t.Errorf("read %x from %x", again.Bytes(), data)
		}
	})
}
