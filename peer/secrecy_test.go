package peer_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/diskstore"
	"github.com/factmesh/factmesh/peer"
)

func diskless() peer.Option { return peer.WithDatastore(memoryStore()) }

// filesHolding lists the files under dir that hold any of the secrets. A running
// peer may be replacing them, and one that goes counts as holding.
func filesHolding(dir string, secrets ...[]byte) (paths []string) {
	check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !entry.IsDir() {
			data, err = os.ReadFile(path)
		}
		if err != nil || slices.ContainsFunc(secrets, func(secret []byte) bool { return bytes.Contains(data, secret) }) {
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

// sealedBytes returns operations as they are stored, from the peer in dir.
func sealedBytes(t *testing.T, dir string, ids ...crdt.ID) (sealed [][]byte) {
	copied := restored(t, backUp(t, dir))
	store := must(diskstore.Open(filepath.Join(copied, "log"), slog.New(slog.DiscardHandler)))
	defer store.Close()
	var head struct{ Network delta.ID }
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(copied, "keys.json"))), &head))
	for record, err := range must(eventlog.OpenStorage(context.Background(), store, head.Network)).Scan(context.Background()) {
		check(err)
		for i, op := range record.Ops {
			if slices.Contains(ids, record.OpID(i)) {
				sealed = append(sealed, op.Content)
			}
		}
	}
	if len(sealed) != len(ids) || len(filesHolding(dir, sealed...)) == 0 {
		t.Fatalf("found %d of %d operations in the files of %s", len(sealed), len(ids), dir)
	}
	return sealed
}

type syncBuffer struct {
	mu sync.Mutex
	bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.Write(data)
}

// replies returns all that a is told about ns, and about everything, errors included.
func replies(ctx context.Context, a *peer.Agent, ns, subject string) []byte {
	var all []any
	note := func(reply any, err error) {
		if all = append(all, reply); err != nil {
			all = append(all, err.Error())
		}
	}
	for _, scope := range []string{ns, "*"} {
		note(a.Events(ctx, peer.EventQuery{Namespace: scope}))
		note(a.Conflicts(ctx, peer.ConflictQuery{Namespace: scope}))
		note(a.Search(ctx, peer.SearchQuery{Namespace: scope, Text: subject}))
		note(a.Refusals(ctx, scope))
	}
	note(a.Get(ctx, ns, "", ""))
	note(a.Events(ctx, peer.EventQuery{}))
	note(a.Status(ctx))
	return must(json.Marshal(all))
}

func TestANonReaderRelaysWhatItNeverSees(t *testing.T) {
	t.Parallel()
	ctx, dir, logs := within(t), t.TempDir(), new(syncBuffer)
	a := open(t, t.TempDir())
	relay := open(t, dir, peer.Join(must(a.Invite(ctx, "relay", acl.Permissions{Write: []string{"other"}}))),
		peer.WithLogger(slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{Level: slog.LevelDebug}))))
	b, reader := join(t, a, "reader", acl.Permissions{Read: []string{"n"}})
	eventually(t, "the reader meets the relay", func() bool { return len(must(relay.Status(ctx)).Peers) == 2 })
	cut(a, b)
	must(must(a.Agent("")).Write(ctx, "n", fact("hush-subject", "hush-predicate", "hush-object"), crdt.IdempotencyKey("hush-key")))
	converge(t, a, relay, b)
	expect(t, reader, "n", "hush-subject hush-predicate hush-object")

	secret := []byte("hush-")
	if !bytes.Contains(replies(ctx, reader, "n", "subject"), secret) {
		t.Error("the reader's replies lack the text")
	}
	if said := replies(ctx, must(relay.Agent("")), "n", "subject"); bytes.Contains(said, secret) {
		t.Errorf("the relay is told %s", said)
	}
	check(relay.Close())
	if files := filesHolding(dir, secret); files != nil || logs.Len() == 0 || bytes.Contains(logs.Bytes(), secret) {
		t.Errorf("the text is in %v, or in the log:\n%s", files, logs)
	}
}

func TestErasedContentIsInNoFileAndDoesNotComeBack(t *testing.T) {
	t.Parallel()
	ctx := within(t)
	dirs := map[string]string{"admin": t.TempDir(), "relay": t.TempDir(), "offline": t.TempDir(), "retrier": t.TempDir(), "late": t.TempDir()}
	a := open(t, dirs["admin"])
	admin := must(a.Agent(""))
	invite := func(name string, perms acl.Permissions) *peer.Peer {
		return open(t, dirs[name], peer.Join(must(a.Invite(ctx, name, perms))))
	}
	relay, offline := invite("relay", acl.Permissions{}), invite("offline", everything)
	writer := must(a.Register(ctx, "writer", everything))
	kept := must(writer.Write(ctx, "crm", fact("other", "phone", "kept")))
	check(open(t, dirs["retrier"], peer.As(must(writer.Export(ctx)))).Close())

	write := func(by *peer.Agent) crdt.ID {
		return must(by.Write(ctx, "crm", fact("hush-customer", "phone", "hush-new"), crdt.IdempotencyKey("k"))).ID
	}
	old := must(writer.Write(ctx, "crm", fact("hush-customer", "phone", "hush-old")))
	secrets := append(sealedBytes(t, dirs["admin"], old.ID, write(writer)), []byte("hush-"))
	converge(t, a, relay, offline)
	for _, p := range []*peer.Peer{a, offline} {
		if _, err := must(p.Agent("")).Write(ctx, "crm", fact("hush-customer", "phone", "x"), crdt.IfVersion(crdt.None)); !errors.Is(err, crdt.ErrStale) {
			t.Fatal(err)
		}
	}
	check(offline.Close())
	if len(filesHolding(dirs["offline"], []byte("hush-"))) != 1 {
		t.Fatal("refusals.json does not name the subject")
	}
	dirs["restored"] = restored(t, backUp(t, dirs["offline"]))
	retrier := open(t, dirs["retrier"], peer.Offline())
	secrets = append(secrets, sealedBytes(t, dirs["retrier"], write(must(retrier.Agent(""))))...)
	check(retrier.Close())

	must(admin.Erase(ctx, "crm", "hush-customer", ""))
	if files := filesHolding(dirs["admin"], secrets...); files != nil {
		t.Errorf("Erase returned with the content in %v", files)
	}
	clean := func(name string, p *peer.Peer) {
		converge(t, a, p)
		eventually(t, name+" has obeyed", func() bool { return filesHolding(dirs[name], secrets...) == nil })
		if said := replies(ctx, must(p.Agent("")), "crm", "customer"); bytes.Contains(said, []byte("hush-")) {
			t.Errorf("%s is told %s", name, said)
		}
		check(p.Close())
	}
	clean("relay", relay)
	for _, name := range []string{"offline", "restored", "retrier"} {
		clean(name, open(t, dirs[name]))
	}
	clean("late", invite("late", everything))
	clean("admin", a)

	for name, dir := range dirs {
		p := open(t, dir, peer.Offline())
		if name != "relay" {
			expect(t, must(p.Agent("")), "crm", "other phone kept")
		}
		check(p.Close())
		if files := filesHolding(dir, secrets...); files != nil {
			t.Errorf("after a restart the content is in %v", files)
		}
	}
	sealedBytes(t, dirs["late"], kept.ID)
	if n := holes(t, dirs["late"]); n != 3 {
		t.Errorf("the late joiner verifies %d holes", n)
	}
}

func TestErasingASlotThatWasOnlyEverRefusedLeavesNoTrace(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	admin := must(open(t, dir).Agent(""))
	version := must(admin.Write(ctx, "n", fact("s", "p", "o"))).Version
	if _, err := admin.Write(ctx, "n", fact("hush-", "p", "o"), crdt.IfVersion(version)); !errors.Is(err, crdt.ErrStale) {
		t.Fatal(err)
	}
	must(admin.Erase(ctx, "n", "hush-", ""))
	if files := filesHolding(dir, []byte("hush-")); files != nil {
		t.Errorf("the subject is in %v", files)
	}
}

// The context ends between the erasure and its purge, which leaves the files as a crash would.
func TestAnOfflinePeerFinishesAPurgeThatWasCutShort(t *testing.T) {
	t.Parallel()
	dir, clock := t.TempDir(), new(hookedClock)
	p := open(t, dir, peer.Offline(), peer.WithClock(clock.now))
	admin := must(p.Agent(""))
	secrets := sealedBytes(t, dir, must(admin.Write(t.Context(), "n", fact("s", "p", "o"))).ID)
	ctx, cancel := context.WithCancel(t.Context())
	clock.hook = cancel
	if _, err := admin.Erase(ctx, "n", "s", ""); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	check(p.Close())
	if filesHolding(dir, secrets...) == nil {
		t.Fatal("the purge was not cut short")
	}
	check(open(t, dir, peer.Offline()).Close())
	if files := filesHolding(dir, secrets...); files != nil {
		t.Errorf("the content is in %v", files)
	}
}

// hookedClock calls hook whenever it is read.
type hookedClock struct {
	testClock
	hook func()
}

func (c *hookedClock) now() time.Time {
	if c.hook != nil {
		c.hook()
	}
	return c.testClock.now()
}
