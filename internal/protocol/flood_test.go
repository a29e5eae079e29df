package protocol_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/protocol"
	"github.com/factmesh/factmesh/internal/replica"
	"github.com/factmesh/factmesh/internal/wire"
)

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// flooder is a member that may only read, and signs whatever it likes.
type flooder struct {
	*node
	signed int64
}

func (w *network) flooder() *flooder {
	f, a := &flooder{node: w.member("flooder")}, w.admin
	by, key := replica.Actor{Identity: a.agent}, f.agent.Key()
	check(a.replica.Revoke(replica.Revoking{By: by, Key: key, Access: []acl.Access{{Right: acl.Write, Pattern: "*"}}}))
	check(a.replica.Grant(replica.Granting{By: by, Key: key, Name: f.name, Access: []acl.Access{{Right: acl.Read, Pattern: "facts"}}, Again: true}))
	f.dial(a)
	w.settle()
	return f
}

// sign makes a new delta under the latest grant that picks takes.
func (f *flooder) sign(h delta.Header, picks func(acl.Held) bool, ops ...delta.Op) []byte {
	f.signed++
	h.Network, h.Stamp = f.net.id, hlc.Timestamp{Wall: f.signed}
	for _, held := range f.replica.Grants(f.agent.Key()) {
		if picks(held) {
			h.Grant = held.ID
		}
	}
	return must(f.agent.Sign(h, ops)).Delta().Bytes()
}

func right(r acl.Right) func(acl.Held) bool { return func(h acl.Held) bool { return h.Right == r } }

func TestAFloodIsBoundedAndTheOthersKeepWorking(t *testing.T) {
	const chunk = 256 << 10
	junk := delta.Op{Kind: 200, Content: make([]byte, chunk)}
	floods := map[string]struct {
		next func(*flooder) []byte
		// taken bounds what is read before the flooder is restrained, and kept the memory that stays.
		taken, kept int
	}{
		"noise": {func(*flooder) []byte { return make([]byte, chunk) }, limits.WasteBytes, 0},
		"forgeries": {func(f *flooder) []byte {
			raw := f.sign(delta.Header{}, right(acl.Member), junk)
			raw[len(raw)-1]++
			return raw
		}, limits.WasteBytes, 0},
		"orphans": {func(f *flooder) []byte {
			return f.sign(delta.Header{Parents: []delta.ID{{1}}}, right(acl.Member), junk)
		}, limits.WaitingBytes, limits.WaitingBytes},
		"a relay's void operations": {func(f *flooder) []byte {
			return f.sign(delta.Header{}, right(acl.Member), junk)
		}, limits.WasteBytes, limits.WasteBytes},
		"void operations at home": {func(f *flooder) []byte {
			return f.sign(delta.Header{}, func(h acl.Held) bool { return h.Access == acl.HomeAccess(h.Key) }, junk)
		}, limits.WasteBytes, limits.WasteBytes},
		"writes under a revoked grant": {func(f *flooder) []byte {
			return f.sign(delta.Header{Namespace: "facts", Key: delta.ID{1}}, func(h acl.Held) bool { return !h.Live }, junk)
		}, limits.WasteBytes, limits.WasteBytes},
		"requests for keys": {func(f *flooder) []byte {
			asks := make([]delta.Op, chunk/40)
			for i := range asks {
				asks[i] = delta.Op{Kind: delta.AskKey, Content: wire.Marshal(map[int]delta.ID{1: {byte(f.signed), byte(i), byte(i >> 8)}})}
			}
			return f.sign(delta.Header{Namespace: "facts"}, right(acl.Read), asks...)
		}, limits.WasteBytes, limits.WasteBytes / 2},
	}
	for name, flood := range floods {
		t.Run(name, func(t *testing.T) {
			w, a, b := pair(t)
			f := w.flooder()
			account, before := f.agent.Key().String(), heapBytes()
			for sent := 0; a.replica.Restraint(account) == replica.Heard; sent += chunk {
				if verdict := a.Gossip(f.name, bundle(flood.next(f))); verdict == protocol.Relay || sent > flood.taken {
					t.Fatalf("after %d bytes the verdict is %v", sent, verdict)
				}
			}
			health := a.replica.Health(acl.Caller{})
			for range 20 {
				a.Gossip(f.name, bundle(flood.next(f)))
			}
			after := a.replica.Health(acl.Caller{})
			for reason, count := range after.Dropped {
				after.Deltas += int(count - health.Dropped[reason])
			}
			// The store is in memory here, so what is stored counts too. The slack, for the
			// allocator's rounding, is half of what was just sent.
			if grown := heapBytes() - before; after.Deltas != health.Deltas || grown > flood.kept+10*chunk {
				t.Errorf("once restrained, %d more were read; the heap grew by %d", after.Deltas-health.Deltas, grown)
			}

			ours, theirs := a.write("x"), b.write("y")
			if w.settle(); !b.replica.Holds(ours) || !a.replica.Holds(theirs) || !a.inStep(b) || b.replica.Restraint(a.agent.Key().String()) != replica.Heard {
				t.Error("the honest peers are held up")
			}
			for range 10 * (5 * chunk / limits.WasteBytesPerSecond) {
				check(a.replica.Tick())
			}
			if a.replica.Restraint(account) != replica.Heard {
				t.Error("the restraint does not end")
			}
		})
	}
}

func TestAWastefulAgentIsNotHeardOnAnyLink(t *testing.T) {
	w, a, _ := pair(t)
	f := w.flooder()
	a.Receive(f.name, make([]byte, limits.WasteBytes+1))
	twin := w.open("twin", f.agent)
	twin.Host(f.agent, must(a.replica.Credential(f.agent.Key())))
	twin.dial(a)
	w.settle()
	raw := f.sign(delta.Header{}, right(acl.Member))
	twin.Gossip(a.name, bundle(raw))
	a.Receive(twin.name, bundle(raw))
	w.settle()
	id := must(delta.Decode(raw)).ID
	if a.replica.Holds(id) || !slices.ContainsFunc(a.Neighbours(), func(n protocol.Neighbour) bool { return n.Peer == twin.name && n.Wasteful }) {
		t.Error("a second peer of the agent is heard")
	}
	check(a.replica.Tick())
	if w.settle(); !a.replica.Holds(id) {
		t.Error("what was put off never came")
	}
}

func TestAPeerThatIsRefusedAsOneAgentTriesAnother(t *testing.T) {
	w := newNetwork(t)
	a, deputy := w.admin, w.member("deputy")
	office := []acl.Access{{Right: acl.Admin, Pattern: "*"}}
	check(a.replica.Grant(replica.Granting{By: replica.Actor{Identity: a.agent}, Founder: w.founder, Key: deputy.agent.Key(), Name: "deputy", Access: office}))
	deputy.dial(a)
	w.settle()
	a.Disconnected(deputy.name)
	deputy.Disconnected(a.name)

	check(a.replica.Revoke(replica.Revoking{By: replica.Actor{Identity: a.agent}, Founder: w.founder, Key: deputy.agent.Key(), Access: office}))
	n, sound := w.open("n", w.identity()), w.identity()
	check(deputy.replica.Grant(replica.Granting{By: replica.Actor{Identity: deputy.agent}, Key: n.agent.Key(), Name: "void"}))
	check(w.grant("sound", sound.Key()))
	n.Host(n.agent, must(deputy.replica.Credential(n.agent.Key())))
	n.Host(sound, must(a.replica.Credential(sound.Key())))
	for range 2 {
		n.dial(a)
		w.settle()
	}
	if !n.inStep(a) {
		t.Errorf("it is still refused: %v", n.Refusals())
	}
}
