package peer_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func recordKey(seq int) datastore.Key { return datastore.NewKey(fmt.Sprintf("/factmesh/d/%010x", seq)) }

var long = flag.Bool("long", false, "run the load tests at full size")

// scale picks the full size of a load test under -long, and a quick one otherwise.
func scale(quick, full int) int {
	if *long {
		return full
	}
	return quick
}

func TestAHundredAgentsLoseNoWrite(t *testing.T) {
	const agents = 100
	ctx, each := t.Context(), scale(20, 1000)
	peers := []*peer.Peer{open(t, t.TempDir())}
	for i := range 3 {
		p, _ := join(t, peers[0], fmt.Sprint("admin-", i), acl.Permissions{Admin: true})
		peers = append(peers, p)
	}
	var acknowledged sync.Map
	var wg sync.WaitGroup
	for i := range agents {
		wg.Go(func() {
			agent := must(peers[i%len(peers)].Register(ctx, fmt.Sprint("agent-", i), everything))
			for j := range each {
				f := fact(agent.Name(), fmt.Sprint("p", j), "o")
				if j%10 == 0 { // One write in ten fights over a shared slot.
					f = fact("shared", "p", agent.Name(), float64(i)/agents)
				}
				acknowledged.Store(must(agent.Write(ctx, "load", f)).ID, true)
			}
		})
	}
	wg.Wait()
	converge(t, peers...)
	for i, p := range peers {
		admin, found := must(p.Agent("")), 0
		for _, e := range must(admin.Events(ctx, peer.EventQuery{Namespace: "load"})).Events {
			if _, ok := acknowledged.Load(e.ID); ok && e.Void == "" {
				found++
			}
		}
		shared := must(admin.Get(ctx, "load", "shared", "p"))[0]
		if facts := must(p.Status(ctx)).Facts; found != agents*each || facts != agents*each*9/10+1 || shared.Object != "agent-99" || len(shared.Rivals) != agents-1 {
			t.Errorf("peer %d has %d of %d writes, %d facts, and %s ahead of %d rivals", i, found, agents*each, facts, shared.Object, len(shared.Rivals))
		}
	}
}

func TestTheLargestBatchReplicates(t *testing.T) {
	t.Parallel()
	ctx, a := within(t), open(t, t.TempDir())
	_, reader := join(t, a, "reader", everything)
	ops := make([]crdt.Op, 10_000)
	for i := range ops {
		ops[i] = crdt.Write(fact(fmt.Sprint("s", i), "p", strings.Repeat("x", 820)), crdt.IdempotencyKey(fmt.Sprint(i)))
	}
	writer := must(a.Agent(""))
	check(writer.WaitReplicated(ctx, must(writer.Batch(ctx, "n", ops...))[0].ID, 1))
	if rows := must(reader.Get(ctx, "n", "", "")); len(rows) != len(ops) || len(rows[9999].Object) != 820 {
		t.Errorf("%d facts arrived", len(rows))
	}
}

func TestRewritingASlotKeepsDeltasSmall(t *testing.T) {
	t.Parallel()
	ctx, store := t.Context(), memoryStore()
	p := open(t, "", peer.WithDatastore(store))
	agents := []*peer.Agent{must(p.Agent("")), must(p.Register(ctx, "other", everything))}
	var sizes []int
	var times []time.Duration
	for i := range scale(1000, 100_000) {
		start := time.Now()
		must(agents[i%2].Write(ctx, "n", fact("s", "p", fmt.Sprintf("%06d", i))))
		times = append(times, time.Since(start))
		sizes = append(sizes, must(store.GetSize(ctx, recordKey(must(p.Status(ctx)).Deltas-1))))
	}
	for i, size := range sizes[1:] {
		if size > sizes[1]+2 || size > 400 { // A stamp's counter may take another byte.
			t.Fatalf("delta %d has %d bytes, and the second had %d", i+1, size, sizes[1])
		}
	}
	n := len(times)
	median := func(of []time.Duration) time.Duration { return slices.Sorted(slices.Values(of))[len(of)/2] }
	t.Logf("%d writes to a store in memory: records of %d bytes early and %d late; a median of %v in the first tenth and %v in the last",
		n, sizes[1], sizes[n-1], median(times[:n/10]), median(times[n-n/10:]))
}

// BenchmarkRewriteOneSlot reports the time of the last tenth of the writes over
// that of the first. Run it with -benchtime 100000x.
func BenchmarkRewriteOneSlot(b *testing.B) {
	agent := must(open(b, b.TempDir()).Agent(""))
	var tenths [10]time.Duration
	b.ResetTimer()
	for i := range b.N {
		start := time.Now()
		must(agent.Write(b.Context(), "n", fact("s", "p", fmt.Sprint(i))))
		tenths[i*10/b.N] += time.Since(start)
	}
	b.ReportMetric(float64(tenths[9])/float64(tenths[0]), "last/first")
}

func TestTheMeshOutlivesItsFounder(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]peer.Option{"gossip": nil, "no gossip": {peer.WithoutGossip()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, founder, dir := within(t), open(t, t.TempDir(), opts...), t.TempDir()
			b := open(t, dir, append(opts, peer.Join(must(founder.Invite(ctx, "b", everything))))...)
			c, onC := join(t, founder, "c", everything, opts...)
			eventually(t, "b and c meet", func() bool { return len(must(c.Status(ctx)).Peers) == 2 })
			check(errors.Join(founder.Close(), b.Close()))

			must(onC.Add(ctx, "n", fact("s", "p", "from c")))
			b = open(t, dir, peer.Offline())
			must(must(b.Agent("")).Add(ctx, "n", fact("s", "p", "from b")))
			check(b.Close())

			b = open(t, dir, opts...)
			converge(t, b, c)
			expect(t, onC, "n", "s p from b", "s p from c")
			expect(t, must(b.Agent("")), "n", "s p from b", "s p from c")
		})
	}
}

func TestAKeyMadeDuringAGrantReachesItsReaderThroughARelay(t *testing.T) {
	t.Parallel()
	ctx, a := within(t), open(t, t.TempDir())
	relay, _ := join(t, a, "relay", acl.Permissions{})
	w, writer := join(t, a, "writer", everything)
	converge(t, a, relay, w)
	cut(w, a)
	rejoin := cut(w, relay)
	must(writer.Write(ctx, "n", fact("s", "p", "o")))

	r, reader := join(t, a, "reader", everything)
	cut(r, w)
	watcher := must(reader.Watch(ctx, "*", peer.FromNow))
	eventually(t, "the reader meets the relay", func() bool { return len(must(r.Status(ctx)).Peers) == 2 })
	check(a.Close())
	rejoin()

	if change := must(watcher.Next(ctx)); change.Object != "o" {
		t.Errorf("the watcher got %+v", change)
	}
	converge(t, relay, w, r)
	expect(t, reader, "n", "s p o")
}

// loseLog closes p, whose directory is dir, and opens it offline without its log.
func loseLog(t *testing.T, p *peer.Peer, dir string) *peer.Peer {
	check(p.Close())
	check(os.RemoveAll(filepath.Join(dir, "log")))
	return open(t, dir, peer.Offline())
}

func TestAPeerWithKeysAndNoLogGetsEverythingBack(t *testing.T) {
	t.Parallel()
	ctx, a, dir := within(t), open(t, t.TempDir()), t.TempDir()
	must(must(a.Agent("")).Write(ctx, "n", fact("s", "before", "the grant")))
	b := open(t, dir, peer.Join(must(a.Invite(ctx, "b", everything))))
	must(must(b.Agent("")).Write(ctx, "n", fact("s", "p", "o")))

	b = loseLog(t, b, dir)
	if _, err := must(b.Register(ctx, "b", everything)).Write(ctx, "n", fact("s", "p", "early")); !errors.Is(err, peer.ErrNotCaughtUp) {
		t.Errorf("a write before catching up gave %v", err)
	}
	check(b.Close())
	b = open(t, dir)
	converge(t, a, b)
	expect(t, must(b.Agent("")), "n", "s before the grant", "s p o")
}

// The founder's credential is the whole log up to its grant, so it can write at
// once, like a peer restored from a backup of that moment.
func TestAFounderWithNoLogWritesAndGetsEverythingBack(t *testing.T) {
	t.Parallel()
	ctx, dir := within(t), t.TempDir()
	a := open(t, dir)
	b, onB := join(t, a, "b", everything)
	must(must(a.Agent("")).Write(ctx, "n", fact("s", "before", "the loss")))

	a = loseLog(t, a, dir)
	must(must(a.Agent("")).Write(ctx, "n", fact("s", "since", "the loss")))
	check(a.Close())
	a = open(t, dir, peer.Connect(b.Addrs()...))
	converge(t, a, b)
	expect(t, must(a.Agent("")), "n", "s before the loss", "s since the loss")
	expect(t, onB, "n", "s before the loss", "s since the loss")
}

func TestWaitReplicatedCountsPeers(t *testing.T) {
	t.Parallel()
	ctx, a := within(t), open(t, t.TempDir())
	_, near := join(t, a, "near", everything)
	far, onFar := join(t, a, "far", everything)
	heal := cut(far, a)
	writer := must(a.Agent(""))
	res := must(writer.Write(ctx, "n", fact("s", "p", "o")))
	check(writer.WaitReplicated(ctx, res.ID, 1))
	expect(t, near, "n", "s p o")

	soon, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	if err := writer.WaitReplicated(soon, res.ID, 2); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with one peer cut off: %v", err)
	}
	heal()
	check(writer.WaitReplicated(ctx, res.ID, 2))
	expect(t, onFar, "n", "s p o")
}

func TestCloseHandsOverUnsentWrites(t *testing.T) {
	t.Parallel()
	ctx, a := within(t), open(t, t.TempDir())
	// Without gossip, nothing else would carry the write off in time.
	brief := open(t, "", peer.WithDatastore(memoryStore()), peer.WithoutGossip(), peer.Join(must(a.Invite(ctx, "brief", everything))))
	must(must(brief.Agent("")).Write(ctx, "n", fact("last", "words", "kept")))
	check(brief.Close())
	expect(t, must(a.Agent("")), "n", "last words kept")
}

func TestAClockInTheFutureIsNamedAndCanBeCorrected(t *testing.T) {
	t.Parallel()
	clock := new(testClock)
	clock.advance(70 * 365 * 24 * time.Hour)
	ctx, a := within(t), open(t, t.TempDir())
	b, skewed := join(t, a, "skewed", everything, peer.WithClock(clock.now))
	must(skewed.Write(ctx, "n", fact("s", "p", "from the future")))
	converge(t, a, b)
	res := must(must(a.Agent("")).Write(ctx, "n", fact("s", "p", "from today")))
	if !res.Won || time.Until(res.Current.Time) > time.Minute {
		t.Errorf("the later claim: %+v", res)
	}
	eventually(t, "status names the peer", func() bool {
		return strings.Contains(strings.Join(must(a.Status(ctx)).Warnings, "\n"), "the clock of skewed")
	})
}
