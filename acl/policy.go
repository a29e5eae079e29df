package acl

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/wire"
	"github.com/factmesh/factmesh/lww"
)

// Policy is the fold of the policy deltas held. Methods that only read may run
// together; Apply and Heed need it to themselves.
//
// Deltas are known to it by their position in this peer's arrival order. That
// is only a compact name: every verdict depends on ancestry alone, so it is the
// same on every peer.
type Policy struct {
	grants  map[delta.OpID]*grant
	members map[delta.Author]*member
	notices map[delta.Author]*sighted

	rules map[string]*rulebook
	trust map[trustKey]trust
	roles map[string]settings[[]Access]

	takenBack     map[delta.ID][]*act
	erasedRuns    map[delta.ID][]run
	erasedRetries map[retry][]*act
	// selective are the acts that can void part of a delta.
	selective []selective

	ledger ledger
}

// act is an operation that was made under a grant.
type act struct {
	id    delta.OpID
	under *grant // nil in the genesis delta
	pos   int
	stamp hlc.Timestamp
}

// sighted is an act that spares what its author had seen.
type sighted struct {
	act
	unseen []int // earlier arrivals that it does not descend from, ascending
}

// saw reports whether the act descends from the delta at pos.
func (s *sighted) saw(pos int) bool {
	_, unseen := slices.BinarySearch(s.unseen, pos)
	return pos < s.pos && !unseen
}

type grant struct {
	Grant
	act
	holder      *member
	revocations []*sighted
}

type member struct {
	name string
	// The name comes from the latest grant, and from a void one only if there
	// is no other.
	counting, all lww.Register[string]
	grants        []*grant
	bans          []*sighted
}

// NewPolicy returns the policy of an empty log.
func NewPolicy() *Policy {
	return &Policy{
		grants: map[delta.OpID]*grant{}, members: map[delta.Author]*member{}, notices: map[delta.Author]*sighted{},
		rules: map[string]*rulebook{}, trust: map[trustKey]trust{}, roles: map[string]settings[[]Access]{},
		takenBack: map[delta.ID][]*act{}, erasedRuns: map[delta.ID][]run{}, erasedRetries: map[retry][]*act{},
		ledger: newLedger(),
	}
}

// Admit decides whether a delta may be stored, once the delta that holds its
// grant has been applied. It reads no content and no revocation, so every peer
// admits the same deltas in any order.
func (p *Policy) Admit(d *delta.Delta) error {
	if d.IsGenesis() && !d.Sealed() {
		return nil // It was verified to be the network's ID.
	}
	if d.Sealed() || d.Namespace != "" {
		if err := crdt.CheckPath("namespace", d.Namespace); err != nil {
			return fmt.Errorf("%w: %w", delta.ErrMalformed, err)
		}
	}
	g := p.grants[d.Grant]
	if g == nil || g.Key != d.Author || !g.Allows(g.Right, d.Namespace) {
		return ErrNoGrant
	}
	if d.Sealed() && g.Right == Read && slices.ContainsFunc(d.Ops, func(op delta.Op) bool { return Needed(op.Kind) != Read }) {
		return ErrNoGrant // It could never count. A reader only notes its own reads.
	}
	return nil
}

// Right returns the right that the grant id gives. It is empty for what the
// genesis delta names, which is no grant.
func (p *Policy) Right(id delta.OpID) Right {
	if g := p.grants[id]; g != nil {
		return g.Right
	}
	return ""
}

func (p *Policy) lookup(ids []delta.OpID) (grants []*grant) {
	for _, id := range ids {
		if g := p.grants[id]; g != nil {
			grants = append(grants, g)
		}
	}
	return grants
}

func (p *Policy) member(key delta.Author) *member {
	if p.members[key] == nil {
		p.members[key] = new(member)
	}
	return p.members[key]
}

func (m *member) label(g *grant) {
	if m.all.Set(g.Name, g.stamp, g.id.String()); g.counts() {
		m.counting.Set(g.Name, g.stamp, g.id.String())
	}
	var ok bool
	if m.name, ok = m.counting.Get(); !ok {
		m.name, _ = m.all.Get()
	}
}

// counts reports whether the operation has effect. The recursion climbs one
// level of authority each time, so it is at most three deep.
func (a *act) counts() bool { return a.under == nil || a.under.backs(a.pos) }

// backs reports whether the delta at pos, made under g, counts: g must count,
// and every revocation that binds g must descend from the delta. So a revoked
// key cannot backdate.
func (g *grant) backs(pos int) bool {
	if len(g.revocations)+len(g.holder.bans) == 0 {
		return g.counts()
	}
	for r := range g.binding {
		if !r.saw(pos) {
			return false
		}
	}
	return g.counts()
}

// countedFor reports whether an admin's act was in effect for one who had seen it,
// whatever has been revoked since.
func (a *act) countedFor(s *sighted) bool {
	for r := range a.under.binding {
		if s.saw(r.pos) && !r.saw(a.pos) {
			return false
		}
	}
	return s.saw(a.pos)
}

// binding yields the revocations and bans that count against g.
func (g *grant) binding(yield func(*sighted) bool) {
	for _, list := range [...][]*sighted{g.revocations, g.holder.bans} {
		for _, r := range list {
			if r.under.Right.level() < g.Right.level() && r.counts() && !yield(r) {
				return
			}
		}
	}
}

// live reports whether a delta made under g from now on would count.
func (g *grant) live() bool { return g.backs(math.MaxInt) }

// Counts reports whether the admitted delta at pos, made under the grant id,
// has effect.
func (p *Policy) Counts(id delta.OpID, pos int) bool {
	g := p.grants[id]
	return g == nil || g.backs(pos) // Only the genesis delta has no grant.
}

// Governs reports whether the delta at pos is an admin's or a founder's, and counts.
func (p *Policy) Governs(id delta.OpID, pos int) bool {
	return p.Right(id).level() <= Admin.level() && p.Counts(id, pos)
}

// Idle returns who answers for an arriving delta that can change no fact and no
// right: its author and, if its grant is void, whoever made that. For any other
// delta it returns nil.
func (p *Policy) Idle(d *delta.Delta) (keys []delta.Author) {
	g := p.grants[d.Grant]
	if g == nil {
		return nil
	}
	// Every member has a home, so that grant earns no more than writing there.
	works := g.Right != Read && g.Right != Member && (d.Sealed() || g.Access != HomeAccess(g.Key))
	if g.Right == vote { // A motion that was never committed gave no seat.
		works = p.Seated(g.Key)
	}
	if works && g.live() {
		return nil
	}
	if keys = append(keys, g.Key); !g.counts() {
		keys = append(keys, g.under.Key)
	}
	return keys
}

// epoch sums up the revocations that touch ns. A content key is used for
// sealing only in the epoch that it was made in.
func (p *Policy) epoch(ns string) delta.ID {
	var ended []string
	for _, g := range p.grants {
		for r := range g.binding {
			if g.Allows(Read, ns) && g.counts() { // If it does not, its maker's removal is here.
				ended = append(ended, g.id.String()+" "+r.id.Delta.String())
			}
		}
	}
	if len(ended) == 0 {
		return delta.ID{}
	}
	slices.Sort(ended)
	return sha256.Sum256(wire.Marshal(slices.Compact(ended)))
}
