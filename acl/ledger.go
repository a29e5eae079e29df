package acl

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/wire"
)

// The ledger is what the voters have decided. It is a chain of steps in the log:
// an install, which starts a group with one voter, and then that group's commits,
// each of which links to the step before. Only the seat that genesis names, or the
// founder key, can install a group, and neither can be revoked. The chain branches
// where the founder key has installed a group in the place of another, or where a
// voter's directory was copied. Every peer then follows the same branch.

// vote is the right of a seat: to sign steps, and nothing else.
const vote Right = "vote"

// install is the content of a delta.Install. It links to the last step that stays.
type install Seat

// Commit is the content of a delta.Commit. It links to the step before, and
// commits its delta's other parents.
type Commit struct {
	// Term and Index are its place in the group's Raft log.
	Term  uint64 `cbor:"1,keyasint"`
	Index uint64 `cbor:"2,keyasint"`
	// Expired are the leases that have run out.
	Expired []uint64 `cbor:"3,keyasint,omitempty"`
}

// Op returns the operation that makes c the step after prev.
func (c Commit) Op(prev delta.ID) delta.Op {
	return delta.Op{Kind: delta.Commit, Links: []delta.OpID{{Delta: prev}}, Content: wire.Marshal(c)}
}

// Step is an install or a commit. Its exported fields never change.
type Step struct {
	Commit
	ID delta.ID
	// Seq counts the steps up to it.
	Seq   uint64
	Stamp hlc.Timestamp
	// By signed it or was installed by it. It leads until another signs a step.
	By *Seat
	// Voters are those after it.
	Voters []Seat

	group    group
	prev     *Step
	accepted []delta.ID
	// sight is set if any rules could bind what it commits.
	sight *sighted
	// followed is true of the steps up to the tip.
	followed bool
}

// group is what the steps from one install on have in common.
type group struct {
	// epoch ranks it, and its leases' tokens count up from there. It is 0 for the first.
	epoch uint64
	since time.Time
}

// epochGap is more leases than a group gives, so that every token of a group is
// greater than those of the one that it replaced, whose last commits may be lost.
const epochGap = 1 << 32

// successor returns the group that the founder key installs in the place of g. Of
// two that have not heard of each other, the later has the higher epoch.
func (g group) successor(now time.Time) group {
	return group{g.epoch + epochGap + uint64(max(0, now.Sub(g.since).Microseconds())), now}
}

// compareSteps ranks the branches: by epoch, and then by length.
func compareSteps(a, b *Step) int {
	return cmp.Or(cmp.Compare(a.group.epoch, b.group.epoch), cmp.Compare(a.Seq, b.Seq), b.ID.Compare(a.ID))
}

type ledger struct {
	// opener is the seat that genesis names, and first the group that it may start.
	opener  Seat
	first   group
	motions map[delta.ID]motion
	steps   map[delta.ID]*Step
	seated  map[delta.Author]bool
	decided
}

// decided is the fold of the steps up to the tip.
type decided struct {
	tip       *Step
	committed map[delta.ID]*Step
	declared  map[string]declared
	leases
}

type declared struct {
	Declaration
	at uint64 // the Seq of its step
}

func newLedger() ledger {
	return ledger{motions: map[delta.ID]motion{}, steps: map[delta.ID]*Step{}, seated: map[delta.Author]bool{}, decided: newDecided()}
}

func newDecided() decided {
	return decided{committed: map[delta.ID]*Step{}, declared: map[string]declared{}, queues: map[string][]*Lease{}}
}

// Routine reports whether a policy delta is a commit or about a lease, and so
// changes no one's rights.
func Routine(d *delta.Delta) bool {
	return len(d.Ops) == 1 && (d.Ops[0].Kind == delta.Commit || d.Ops[0].Kind == delta.Lease)
}

// order is the part of Apply for genesis or a delta of one operation, whose content is given.
func (p *Policy) order(d *delta.Delta, a *act, content any, doubt *Doubt, concurrent func() []int) {
	l := &p.ledger
	seat := func(s Seat) Seat {
		s.Grant = a.id
		p.grants[a.id] = &grant{Right: vote, Key: s.Key, id: a.id, holder: new(member)}
		return s
	}
	var step *Step
	switch c := content.(type) {
	case Seat:
		if c = seat(c); d.IsGenesis() {
			l.opener, l.first, l.seated[c.Key] = c, group{since: d.Stamp.Time()}, true
		} else {
			l.motions[d.ID] = motion{content: c}
		}
	case Declaration, unseat, LeaseChange:
		l.motions[d.ID] = motion{c, d.Author, d.Namespace}
	case install:
		step = l.install(d, a, seat(Seat(c)))
	case Commit:
		step = l.commit(d, c)
	}
	if step == nil {
		return
	}
	if l.steps[d.ID] = step; len(p.rules) > 0 {
		step.sight = &sighted{*a, concurrent()}
	}
	for _, v := range step.Voters {
		l.seated[v.Key] = true
	}
	if l.tip != nil && compareSteps(step, l.tip) < 0 {
		return
	}
	if step.prev != l.tip {
		l.follow(step)
		doubt.All = true
		return
	}
	doubt.Declared = l.extend(step) // They were empty to the voters, and may not have been elsewhere.
	doubt.Named = append(doubt.Named, step.accepted...)
}

func (l *ledger) install(d *delta.Delta, a *act, first Seat) *Step {
	s := &Step{Term: 1, Index: 1, ID: d.ID, Seq: 1, Stamp: d.Stamp, By: &first, Voters: []Seat{first}, group: l.first}
	links := d.Ops[0].Links
	switch {
	case d.Grant == l.opener.Grant && len(links) == 0:
	case a.under.Right != Founder:
		return nil
	case len(links) == 0:
		s.group = l.first.successor(d.Stamp.Time())
	default:
		if s.prev = l.steps[links[0].Delta]; s.prev == nil {
			return nil
		}
		s.Seq, s.group = s.prev.Seq+1, s.prev.group.successor(d.Stamp.Time())
	}
	return s
}

func (l *ledger) commit(d *delta.Delta, c Commit) *Step {
	prev := l.steps[d.Ops[0].Links[0].Delta]
	if prev == nil || c.Index <= prev.Index || c.Term < prev.Term {
		return nil
	}
	by := slices.IndexFunc(prev.Voters, func(v Seat) bool { return v.Grant == d.Grant })
	if by < 0 {
		return nil
	}
	s := &Step{Commit: c, ID: d.ID, Seq: prev.Seq + 1, Stamp: d.Stamp, By: &prev.Voters[by], Voters: prev.Voters, group: prev.group, prev: prev}
	for _, id := range d.Parents {
		if id != prev.ID {
			s.accepted, s.Voters = append(s.accepted, id), reseated(s.Voters, l.motions[id].content)
		}
	}
	return s
}

// extend moves the tip on by one step, and returns the namespaces that it declares.
func (l *ledger) extend(s *Step) (namespaces []string) {
	if s.prev == nil || s.group.epoch != s.prev.group.epoch {
		l.leases = leases{queues: map[string][]*Lease{}, last: s.group.epoch}
	}
	l.tip, s.followed = s, true
	l.end(s.Expired)
	for _, id := range s.accepted {
		l.committed[id] = s
		switch m := l.motions[id]; c := m.content.(type) {
		case Declaration:
			l.declared[m.namespace] = cmp.Or(l.declared[m.namespace], declared{c, s.Seq})
			namespaces = append(namespaces, m.namespace)
		case LeaseChange:
			l.change(id, m, c, s)
		}
	}
	l.promote(s)
	return namespaces
}

// follow folds again, up to a tip on another branch.
func (l *ledger) follow(tip *Step) {
	for s := l.tip; s != nil; s = s.prev {
		s.followed = false
	}
	var chain []*Step
	for s := tip; s != nil; s = s.prev {
		chain = append(chain, s)
	}
	l.decided = newDecided()
	for _, s := range slices.Backward(chain) {
		l.extend(s)
	}
}

// Tip returns the last step, or nil if the network has no voters yet.
func (p *Policy) Tip() *Step { return p.ledger.tip }

// Step returns the step with that ID, or nil if it is not one up to the tip.
func (p *Policy) Step(id delta.ID) *Step {
	if s := p.ledger.steps[id]; s != nil && s.followed {
		return s
	}
	return nil
}

// Seated reports whether key is or ever was a voter's.
func (p *Policy) Seated(key delta.Author) bool { return p.ledger.seated[key] }

// Consistency returns the level of ns.
func (p *Policy) Consistency(ns string) Consistency {
	return cmp.Or(p.ledger.declared[ns].Level, Eventual)
}

// OrderedAt reports whether ns had been declared by the step s.
func (p *Policy) OrderedAt(ns string, s *Step) bool {
	d, ok := p.ledger.declared[ns]
	return ok && d.at <= s.Seq
}

// Blinding returns the ID of the key that blinds an ordered namespace.
func (p *Policy) Blinding(ns string) delta.ID { return p.ledger.declared[ns].Blinding }

// Ordered lists the namespaces that are not eventual, in order.
func (p *Policy) Ordered() []string { return slices.Sorted(maps.Keys(p.ledger.declared)) }

// Committed reports whether the voters have committed a delta. That is final:
// no revocation or take-back undoes it.
func (p *Policy) Committed(id delta.ID) bool { return p.ledger.committed[id] != nil }

// NeedsCommit reports whether a delta counts only with a commit.
func (p *Policy) NeedsCommit(id delta.ID, ns string, sealed bool) (needs bool) {
	if sealed {
		_, needs = p.ledger.declared[ns]
	} else {
		_, needs = p.ledger.motions[id]
	}
	return needs
}

// Governing is Binding for any delta. One that is committed is judged by the
// rules as its commit saw them, so that nothing done elsewhere undoes it.
func (p *Policy) Governing(id delta.ID, ns, predicate string, pos int) *Rules {
	b, step := p.rules[ns], p.ledger.committed[id]
	switch {
	case b == nil || step == nil:
		return p.Binding(ns, predicate, pos)
	case step.sight == nil:
		return noRules
	}
	return b.resolve(predicate, func(s *setting[Rules]) bool { return s.countedFor(step.sight) })
}

// InstallOp returns the operation that starts a group with one voter. What the
// group before has committed up to the tip stays, and anything after it is void.
func (p *Policy) InstallOp(first Seat) delta.Op {
	op := delta.Op{Kind: delta.Install, Content: wire.Marshal(first)}
	if tip := p.ledger.tip; tip != nil {
		op.Links = []delta.OpID{{Delta: tip.ID}}
	}
	return op
}

// Opener returns the grant under which key may start the network's first group. It
// has one only if genesis names it, and until there is a group.
func (p *Policy) Opener(key delta.Author) (grant delta.OpID, ok bool) {
	l := &p.ledger
	return l.opener.Grant, l.tip == nil && l.opener.Key == key
}
