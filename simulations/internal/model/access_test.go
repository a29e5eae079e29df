package model_test

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/simulations/internal/model"
)

var seeds = flag.Uint64("seeds", 100, "how many histories to deliver in random orders")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// history is deltas that no one is honest in: each is signed under any grant that
// its author ever had, on any parents, and may be beyond its right.
type history struct {
	*rand.Rand
	network delta.ID
	keys    []*acl.Identity // the founder's is the first
	deltas  []*delta.Delta
	sealed  []*delta.Delta
	grants  []held
}

type held struct {
	acl.Grant
	id delta.OpID
	by *acl.Identity
}

var namespaces = []string{"a", "a/b", "ab"}

func pick[T any](h *history, from ...T) T { return from[h.IntN(len(from))] }

func newHistory(seed uint64) *history {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 0))}
	for i := range byte(6) {
		h.keys = append(h.keys, must(acl.NewIdentity(bytes.NewReader(bytes.Repeat([]byte{i}, 32)))))
	}
	network, credential, _ := acl.Found(h.keys[0], h.keys[1].Key(), delta.Author{}, "admin", hlc.Timestamp{})
	for i, access := range []acl.Access{{Right: acl.Founder}, {Right: acl.Admin, Pattern: "*"}} {
		h.deltas = append(h.deltas, must(delta.Decode(credential[i])))
		h.grants = append(h.grants, held{acl.Grant{Access: access, Key: h.keys[i].Key()}, h.deltas[i].OpID(0), h.keys[i]})
	}
	for h.network = network; len(h.deltas) < 60; {
		h.move()
	}
	return h
}

// under picks a grant: mostly one with this right, and now and then any.
func (h *history) under(right acl.Right) held {
	fit := slices.DeleteFunc(slices.Clone(h.grants), func(g held) bool { return g.Right != right })
	if len(fit) == 0 || h.IntN(10) == 0 {
		fit = h.grants
	}
	return pick(h, fit...)
}

func (h *history) sign(g held, header delta.Header, op delta.Op) *delta.Delta {
	header.Network, header.Grant, header.Stamp = h.network, g.id, hlc.Timestamp{Wall: h.Int64()}
	for range 3 {
		header.Parents = append(header.Parents, pick(h, h.deltas[max(0, len(h.deltas)-pick(h, 2, 5, 60)):]...).ID)
	}
	slices.SortFunc(header.Parents, delta.ID.Compare)
	header.Parents = slices.Compact(header.Parents)
	d := must(g.by.Sign(header, []delta.Op{op})).Delta()
	h.deltas = append(h.deltas, d)
	return d
}

func (h *history) grant(under acl.Right, access acl.Access) {
	g, to := h.under(under), pick(h, h.keys[1:]...)
	grant := acl.Grant{Access: access, Key: to.Key(), Name: "agent"}
	if d := h.sign(g, delta.Header{}, grant.Op()); g.Right == under {
		h.grants = append(h.grants, held{grant, d.OpID(0), to})
	}
}

func (h *history) move() {
	switch n := h.IntN(40); {
	case n < 4:
		h.grant(acl.Founder, acl.Access{Right: acl.Admin, Pattern: "*"})
	case n < 14:
		h.grant(acl.Admin, acl.Access{Right: pick(h, acl.Write, acl.Write, acl.Read), Pattern: pick[acl.Pattern](h, "*", "a", "a/*")})
	case n < 18:
		h.sign(h.under(acl.Admin), delta.Header{}, acl.RevokeOps([]delta.OpID{h.under(acl.Write).id})[0])
	case n < 19:
		h.sign(h.under(acl.Founder), delta.Header{}, acl.RevokeOps([]delta.OpID{h.under(acl.Admin).id})[0])
	case n < 20:
		h.sign(h.under(pick(h, acl.Admin, acl.Admin, acl.Founder)), delta.Header{}, acl.BanOp(pick(h, h.keys...).Key()))
	case n < 35 || len(h.sealed) == 0:
		g, ns := h.under(acl.Write), pick(h, namespaces...)
		if op := (delta.Op{Kind: delta.Write, Tag: pick(h, nil, make([]byte, delta.TagSize))}); g.Allows(acl.Write, ns) {
			h.sealed = append(h.sealed, h.sign(g, delta.Header{Namespace: ns, Key: delta.ID{1}}, op))
		}
	case n < 37:
		h.sign(h.under(acl.Admin), delta.Header{}, acl.TakeBackOps([]delta.ID{pick(h, h.deltas...).ID})[0])
	default:
		var erasure acl.Erasure
		erasure.Add(pick(h, h.sealed...), 0)
		if g, ns := h.under(acl.Admin), pick(h, namespaces...); g.Allows(acl.Read, ns) {
			h.sign(g, delta.Header{Namespace: ns}, erasure.Op())
		}
	}
}

// shuffled returns the deltas in a random order in which each follows what it needs.
func (h *history) shuffled() (order []*delta.Delta) {
	done := map[delta.ID]bool{}
	for len(order) < len(h.deltas) {
		d := pick(h, h.deltas...)
		if !done[d.ID] && !slices.ContainsFunc(slices.Collect(d.Needs()), func(id delta.ID) bool { return !done[id] }) {
			done[d.ID], order = true, append(order, d)
		}
	}
	return order
}

// After each delta the fold agrees with the model, and has cast doubt on every
// verdict that changed, since a replica refolds no others.
func TestThePolicyFoldAgreesWithTheModelInAnyOrder(t *testing.T) {
	flips := map[bool]int{}
	for seed := range *seeds {
		h, log := newHistory(seed), new(model.Log)
		for _, d := range h.deltas {
			if err := log.Add(d); err != nil {
				t.Fatal(err)
			}
		}
		for range 3 {
			policy, graph, view := acl.NewPolicy(), new(eventlog.Graph), log.Empty()
			order, counted := h.shuffled(), map[delta.ID]bool{}
			for pos, d := range order {
				if err := policy.Admit(d); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				e, doubt := graph.Link(eventlog.Record{Delta: d}), acl.Doubt{}
				if view = view.With(d.ID); !d.Sealed() {
					doubt = policy.Apply(d, pos, func() []int { return graph.Unseen(e) })
				}
				for i, x := range order[:pos+1] {
					counts := policy.Counts(x.Grant, i) && (!x.Sealed() || !policy.TakenBack(x.ID))
					if counts != view.Counts(x.ID) || x.Sealed() && (policy.Erased(x) != nil) != view.Erased(x.OpID(0)) {
						t.Fatalf("seed %d: after %d deltas, the verdict on the one at %d is not the model's", seed, pos+1, i)
					}
					if i < pos && counts != counted[x.ID] {
						if flips[counts]++; !doubt.All && !slices.Contains(doubt.Positions, i) && !slices.Contains(doubt.Named, x.ID) {
							t.Fatalf("seed %d: the delta at %d silently changed the verdict on the one at %d", seed, pos, i)
						}
					}
					counted[x.ID] = counts
				}
			}
			for _, id := range h.keys {
				for _, ns := range namespaces {
					for _, right := range []acl.Right{acl.Read, acl.Write, acl.Admin} {
						if got := policy.May(acl.Caller{Key: id.Key()}, right, ns); got != view.May(id.Key(), string(right), ns) {
							t.Fatalf("seed %d: the fold says %v of %s on %s", seed, got, right, ns)
						}
					}
				}
			}
		}
	}
	if flips[false] == 0 || flips[true] == 0 {
		t.Errorf("%d deltas were voided and %d revived: the histories are too tame", flips[false], flips[true])
	}
}
