package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/peer"
)

// wantFacts checks every current value in the namespace facts, with its rivals.
func wantFacts(t *testing.T, n *node, want ...string) {
	t.Helper()
	var page peer.FactPage
	if err := json.Unmarshal([]byte(n.peerd("get", "facts", "--json")), &page); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range page.Facts {
		words := []string{f.Subject, f.Predicate, f.Object}
		for _, rival := range f.Rivals {
			words = append(words, "over", rival.Object)
		}
		got = append(got, strings.Join(words, " "))
	}
	if !slices.Equal(got, want) {
		t.Errorf("facts = %q, want %q", got, want)
	}
}

func TestThreeDaemonsConverge(t *testing.T) {
	for name, flags := range map[string][]string{"gossip": nil, "no gossip": {"--no-gossip"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newNode(t, flags...).start()
			b, c := a.invite("b"), a.invite("c")
			a.peerd("add", "facts", "Alice", "works_on", "API")
			converge(t, a, b, c)

			// One stops, and both sides write.
			c.stop()
			a.peerd("put", "facts", "Alpha", "budget", "100", "--confidence", "0.8")
			b.peerd("remove", "facts", "Alice", "works_on", "API")
			c.peerd("put", "facts", "Alpha", "budget", "150", "--confidence", "0.9")
			c.peerd("add", "facts", "Alice", "works_on", "docs")
			wantFacts(t, c, "Alice works_on API", "Alice works_on docs", "Alpha budget 150")
			c.start()
			converge(t, a, b, c)
			for _, n := range []*node{a, b, c} {
				wantFacts(t, n, "Alice works_on docs", "Alpha budget 150 over 100")
			}

			// The same with the founder gone, the only peer that any ticket named.
			eventually(t, func() error { return linked(b, c) })
			a.kill()
			c.stop()
			b.peerd("put", "facts", "Beta", "owner", "bob", "--confidence", "0.7")
			c.peerd("put", "facts", "Beta", "owner", "carol", "--confidence", "0.6")
			c.start()
			converge(t, b, c)
			for _, n := range []*node{b, c} {
				wantFacts(t, n, "Alice works_on docs", "Alpha budget 150 over 100", "Beta owner bob over carol")
			}
		})
	}
}

// linked reports whether the two have met, and so know each other's address.
func linked(x, y *node) error {
	id := y.status().PeerID
	if s := x.status(); !slices.ContainsFunc(s.Peers, func(n peer.Neighbour) bool { return n.ID == id }) {
		return fmt.Errorf("%s has no link to %s", s.Agent, id)
	}
	return nil
}
