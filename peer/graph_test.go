package peer_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

// state adds facts given as "subject predicate object", with or without a confidence.
func state(t *testing.T, a *peer.Agent, ns string, lines ...string) {
	var ops []crdt.Op
	for _, line := range lines {
		f := crdt.Fact{Confidence: new(1.0)}
		_, _ = fmt.Sscan(line, &f.Subject, &f.Predicate, &f.Object, f.Confidence)
		ops = append(ops, crdt.Add(f))
	}
	must(a.Batch(t.Context(), ns, ops...))
}

// hasEdges checks a result, with an inferred fact written in brackets.
func hasEdges(t *testing.T, g peer.Subgraph, want ...string) {
	t.Helper()
	var got []string
	for _, e := range g.Facts {
		got = append(got, fmt.Sprintf(map[bool]string{false: "%s %s %s", true: "[%s %s %s]"}[e.Inferred], e.Subject, e.Predicate, e.Object))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestInference(t *testing.T) {
	p, a := lonePeer(t)
	ctx := t.Context()
	match := func(p peer.Pattern) peer.Subgraph { return must(a.Match(ctx, p)) }
	state(t, a, "geo", "Paris in France 0.9", "France in Europe 0.8", "Earth holds Europe", "France borders Spain")
	state(t, must(p.Register(ctx, "other", everything)), "geo", "Paris in France 0.5")
	state(t, a, "elsewhere", "Europe in Nowhere")
	hasEdges(t, match(peer.Pattern{Subject: "Paris"}), "Paris in France")

	check(a.SetRules(ctx, "geo", "in", acl.Rules{Transitive: new(true), Inverse: new("holds")}))
	check(a.SetRules(ctx, "geo", "borders", acl.Rules{Symmetric: new(true)}))
	g := match(peer.Pattern{Subject: "Paris"})
	hasEdges(t, g, "Paris in France", "[Paris in Europe]", "[Paris in Earth]")
	if e := g.Facts[2]; g.Facts[0].Support != 2 || e.Support != 1 || len(e.Path) != 3 || math.Abs(e.Confidence-0.72) > 1e-9 {
		t.Errorf("%+v", g.Facts)
	}
	hasEdges(t, match(peer.Pattern{Subject: "Paris", Depth: 2, Threshold: 0.72}), "Paris in France", "[Paris in Europe]")
	hasEdges(t, match(peer.Pattern{Subject: "Paris", Threshold: 0.73}), "Paris in France")
	hasEdges(t, match(peer.Pattern{Subject: "Paris", Stated: true}), "Paris in France")
	hasEdges(t, match(peer.Pattern{Subject: "Earth", Object: "Paris"}), "[Earth holds Paris]")
	hasEdges(t, match(peer.Pattern{Predicate: "borders"}), "France borders Spain", "[Spain borders France]")
	g = match(peer.Pattern{Predicate: "in", Object: "Europe"})
	if hasEdges(t, g, "France in Europe", "[Paris in Europe]"); g.Facts[1].Path[0].Subject != "Paris" {
		t.Errorf("the path is %+v", g.Facts[1].Path)
	}

	must(a.Remove(ctx, "geo", "France", "in", "Europe"))
	hasEdges(t, match(peer.Pattern{Subject: "Paris"}), "Paris in France")
	if err := a.SetRules(ctx, "geo", "", acl.Rules{Transitive: new(true)}); !errors.Is(err, crdt.ErrInvalid) {
		t.Error(err)
	}
}

// On graphs with cycles, each conclusion has the confidence of its surest path.
func TestInferenceAgreesWithFloyd(t *testing.T) {
	_, a := lonePeer(t)
	for seed := range uint64(20) {
		r, ns := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("graph", seed)
		const nodes = 9
		stated := map[[2]int]float64{}
		for range 4 + r.IntN(14) {
			stated[[2]int{r.IntN(nodes), r.IntN(nodes)}] = float64(1+r.IntN(10)) / 10
		}
		for e, confidence := range stated {
			state(t, a, ns, fmt.Sprint(e[0], " to ", e[1], confidence))
		}
		check(a.SetRules(t.Context(), ns, "to", acl.Rules{Transitive: new(true)}))
		want := maps.Clone(stated)
		for i := range nodes * nodes * nodes {
			via, from, to := i/nodes/nodes, i/nodes%nodes, i%nodes
			if c := want[[2]int{from, via}] * want[[2]int{via, to}]; c > want[[2]int{from, to}] {
				want[[2]int{from, to}] = c
			}
		}
		maps.Copy(want, stated)
		got := map[[2]int]float64{}
		for _, e := range must(a.Match(t.Context(), peer.Pattern{Namespace: ns})).Facts {
			got[[2]int{int(e.Subject[0] - '0'), int(e.Object[0] - '0')}] = e.Confidence
		}
		if !maps.EqualFunc(got, want, func(x, y float64) bool { return math.Abs(x-y) < 1e-9 }) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestWalks(t *testing.T) {
	p, a := lonePeer(t)
	ctx := t.Context()
	state(t, a, "open", "Alice works_on API 0.9", "API needs Postgres 0.5", "Bob runs Postgres", "Carol likes tea")
	state(t, a, "secret", "Alice knows Bob")
	b := must(p.Register(ctx, "b", acl.Permissions{Read: []string{"open"}}))
	hasEdges(t, must(b.Neighbours(ctx, " API ", peer.Walk{})), "API needs Postgres", "Alice works_on API")
	hasEdges(t, must(b.Neighbours(ctx, "API", peer.Walk{Directed: true, Depth: 5})), "API needs Postgres")
	hasEdges(t, must(a.Path(ctx, "Alice", "Bob", peer.Walk{})), "Alice knows Bob")
	hasEdges(t, must(b.Path(ctx, "Alice", "Bob", peer.Walk{})), "Alice works_on API", "API needs Postgres", "Bob runs Postgres")
	for _, w := range []peer.Walk{{Directed: true}, {Depth: 2}, {Threshold: 0.5}, {Predicate: "runs"}} {
		hasEdges(t, must(b.Path(ctx, "Alice", "Bob", w)))
	}
	g := must(b.Knowledge(ctx, "what does alice work on", peer.Scope{}))
	if hasEdges(t, g, "Alice works_on API", "API needs Postgres"); len(g.Facts[1].Path) != 2 || g.Facts[1].PathConfidence != 0.45 {
		t.Errorf("%+v", g.Facts[1])
	}
	hasEdges(t, must(b.Knowledge(ctx, "alice", peer.Scope{Depth: 3, Threshold: 0.5})), "Alice works_on API")

	nodes := must(b.Central(ctx, "", peer.Scope{})).Nodes
	sum := 0.0
	for _, n := range nodes {
		sum += n.Rank
	}
	if nodes[0].Name != "Postgres" || nodes[0].In != 2 || len(nodes) != 6 || math.Abs(sum-1) > 1e-6 {
		t.Errorf("%+v", nodes)
	}
	for _, s := range []peer.Scope{{Depth: -1}, {Limit: 10_001}, {Threshold: math.NaN()}} {
		if _, err := b.Knowledge(ctx, "alice", s); !errors.Is(err, crdt.ErrInvalid) {
			t.Errorf("%+v: %v", s, err)
		}
	}
}

func TestHubsAndLongChainsStayWithinBounds(t *testing.T) {
	_, a := lonePeer(t)
	ctx := t.Context()
	var lines []string
	for i := range 3000 {
		lines = append(lines, fmt.Sprintf("n%d in hub", i), fmt.Sprintf("n%d before n%d", i, (i+1)%3000))
	}
	state(t, a, "g", lines...)
	check(a.SetRules(ctx, "g", "before", acl.Rules{Transitive: new(true)}))
	if g := must(a.Neighbours(ctx, "n0", peer.Walk{Depth: 2, Limit: 50})); len(g.Facts) != 50 || !g.Truncated {
		t.Errorf("%d facts, truncated %v", len(g.Facts), g.Truncated)
	}
	hasEdges(t, must(a.Path(ctx, "n0", "n1500", peer.Walk{})), "n0 in hub", "n1500 in hub")
	g := must(a.Match(ctx, peer.Pattern{Predicate: "before", Limit: 10_000}))
	if last := g.Facts[len(g.Facts)-1]; !g.Truncated || !last.Inferred || !strings.HasPrefix(last.Object, "n") {
		t.Errorf("%d facts, truncated %v", len(g.Facts), g.Truncated)
	}
}
