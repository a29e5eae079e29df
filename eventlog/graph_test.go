package eventlog_test

import (
	"crypto/ed25519"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
)

var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func sign(t *testing.T, n int, h delta.Header) delta.Verified {
	t.Helper()
	h.Stamp = hlc.Timestamp{Wall: int64(n)}
	v, err := delta.Sign(key, h, nil)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// randomLog returns deltas in a causal order. Some have no parent, and some a
// grant that is not among their ancestors.
func randomLog(t *testing.T, r *rand.Rand) (log []*delta.Delta) {
	for n := range 25 {
		var h delta.Header
		for range min(n, r.IntN(4)) {
			h.Parents = append(h.Parents, log[n-1-r.IntN(min(n, 6))].ID)
			h.Grant.Delta = log[r.IntN(n)].ID
		}
		slices.SortFunc(h.Parents, delta.ID.Compare)
		h.Parents = slices.Compact(h.Parents)
		log = append(log, sign(t, n, h).Delta())
	}
	return log
}

func TestGraphAgainstANaiveSearch(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		var g eventlog.Graph
		ancestors, heights := map[delta.ID]map[delta.ID]bool{}, map[delta.ID]uint64{}
		heads, log := map[delta.ID]bool{}, randomLog(t, r)
		for n, d := range log {
			ancestors[d.ID], heads[d.ID] = map[delta.ID]bool{}, true
			for _, parent := range d.Parents {
				ancestors[d.ID][parent] = true
				maps.Copy(ancestors[d.ID], ancestors[parent])
				heights[d.ID] = max(heights[d.ID], heights[parent]+1, heights[d.Grant.Delta]+1)
				delete(heads, parent)
			}
			var unseen []int
			for _, earlier := range log[:n] {
				if !ancestors[d.ID][earlier.ID] {
					unseen = append(unseen, g.Get(earlier.ID).Pos)
				}
			}
			e := g.Link(eventlog.Record{Delta: d})
			if got := g.Unseen(e); !slices.Equal(got, unseen) || e.Height != heights[d.ID] {
				t.Fatalf("seed %d, delta %d: unseen %v at height %d, want %v at %d", seed, n, got, e.Height, unseen, heights[d.ID])
			}
			if r.IntN(4) == 0 { // A second copy takes a position and changes nothing else.
				g.Link(eventlog.Record{Delta: log[r.IntN(n+1)]})
			}
			if want := slices.SortedFunc(maps.Keys(heads), delta.ID.Compare); !slices.Equal(g.Heads(), want) || g.Len() != n+1 {
				t.Fatalf("seed %d, delta %d: %d deltas with heads %v, want %v", seed, n, g.Len(), g.Heads(), want)
			}
		}

		// Height is a causal order, and only the whole log has its digest.
		var other eventlog.Graph
		slices.SortFunc(log, func(a, b *delta.Delta) int { return int(heights[a.ID]) - int(heights[b.ID]) })
		for n, d := range log {
			if other.Link(eventlog.Record{Delta: d}); (other.Digest() == g.Digest()) != (n == len(log)-1) {
				t.Fatalf("seed %d: the digest is wrong after %d of %d deltas", seed, n+1, len(log))
			}
		}
	}
}
