package acl

import (
	"cmp"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/wire"
)

// The ledger is what the voters have decided. It is a chain of steps in the log:
// an install, which starts a group with one voter, and then that group's commits,
// each of which links to the step before. The chain branches only where the
// founder key has installed a group in the place of another, or where a voter's
// directory was copied. Every peer then follows the same branch.

// vote is the right of a seat: to sign commits, and nothing else.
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

	group    *group
	prev     *Step
	accepted []delta.ID
	// sight is set if any rules could bind what it commits.
	sight *sighted
	// followed is true of the steps up to the tip.
	followed bool
}

type group struct {
	*act
	// epoch is 0 for the group that the first admin starts, and grows with each
	// that the founder key installs.
	epoch uint64
}

// compareSteps ranks the branches: by epoch, by install, and then by length. The
// earliest first group stands, but the latest recovery.
func compareSteps(a, b *Step) int {
	install := a.group.stamp.Compare(b.group.stamp)
	if a.group.epoch == 0 {
		install = -install
	}
	return cmp.Or(cmp.Compare(a.group.epoch, b.group.epoch), install, b.group.id.Compare(a.group.id),
		cmp.Compare(a.Seq, b.Seq), b.ID.Compare(a.ID))
}

type ledger struct {
	// opener is the appointment that the network was founded with.
	opener  *grant
	motions map[delta.ID]motion
	steps   map[delta.ID]*Step
	seated  map[delta.Author]bool
	decided
}

// decided is the fold of the steps up to the tip.
type decided struct {
	tip       *Step
	committed map[delta.ID]*Step
	declared  map[string]Declaration
	leases
}

func newLedger() ledger {
	return ledger{motions: map[delta.ID]motion{}, steps: map[delta.ID]*Step{}, seated: map[delta.Author]bool{}, decided: newDecided()}
}

func newDecided() decided {
	return decided{committed: map[delta.ID]*Step{}, declared: map[string]Declaration{}, leases: leases{queues: map[string][]*Lease{}}}
}

// Routine reports whether a policy delta is a commit or about a lease, and so
// changes no one's rights.
func Routine(d *delta.Delta) bool {
	return len(d.Ops) == 1 && (d.Ops[0].Kind == delta.Commit || d.Ops[0].Kind == delta.Lease)
}

// order is the part of Apply for a delta of one operation, whose content is given.
func (p *Policy) order(d *delta.Delta, a *act, content any, doubt *Doubt, concurrent func() []int) {
	l := &p.ledger
	seat := func(s Seat) Seat {
		s.Grant = a.id
		p.grants[a.id] = &grant{Grant: Grant{Access: Access{Right: vote}, Key: s.Key}, act: act{id: a.id}, holder: new(member)}
		return s
	}
	var step *Step
	switch c := content.(type) {
	case Grant:
		if c.Right == Admin && slices.Equal(d.Parents, []delta.ID{d.Network}) {
			l.opener = p.grants[a.id]
		}
	case Seat:
		l.motions[d.ID] = motion{content: seat(c)}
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
	if l.steps[d.ID] = step; len(p.selective) > 0 {
		step.sight = &sighted{*a, concurrent()}
	}
	for _, v := range step.Voters {
		l.seated[v.Key] = true
	}
	if !step.group.counts() || l.tip != nil && compareSteps(step, l.tip) < 0 {
		return
	}
	if step.prev != l.tip {
		l.follow(step)
		doubt.All = true
		return
	}
	declared := len(l.declared)
	if l.extend(step); len(l.declared) > declared {
		concurrent() // The namespace was empty to the voters, and may not have been elsewhere.
	}
	doubt.Named = append(doubt.Named, step.accepted...)
}

func (l *ledger) install(d *delta.Delta, a *act, first Seat) *Step {
	s := &Step{Commit: Commit{Term: 1, Index: 1}, ID: d.ID, Seq: 1, Stamp: d.Stamp, By: &first, Voters: []Seat{first}, group: &group{act: a}}
	links := d.Ops[0].Links
	switch {
	case a.under == l.opener && len(links) == 0:
	case a.under.Right != Founder:
		return nil
	case len(links) == 0:
		s.group.epoch = 1
	default:
		if s.prev = l.steps[links[0].Delta]; s.prev == nil {
			return nil
		}
		s.Seq, s.group.epoch = s.prev.Seq+1, s.prev.group.epoch+1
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

// extend moves the tip on by one step.
func (l *ledger) extend(s *Step) {
	if s.prev == nil || s.group != s.prev.group {
		l.leases = leases{queues: map[string][]*Lease{}, last: s.group.epoch << epochShift}
	}
	l.tip, s.followed = s, true
	l.end(s.Expired)
	for _, id := range s.accepted {
		l.committed[id] = s
		switch m := l.motions[id]; c := m.content.(type) {
		case Declaration:
			l.declared[m.namespace] = cmp.Or(l.declared[m.namespace], c)
		case LeaseChange:
			l.change(id, m, c, s)
		}
	}
	l.promote(s)
}

// follow folds again, up to a tip on another branch. The tip may be nil.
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

// refresh chooses the tip again, since the first admin may have been removed by
// someone who had not seen its install.
func (l *ledger) refresh() {
	var best *Step
	for _, s := range l.steps {
		if s.group.counts() && (best == nil || compareSteps(s, best) > 0) {
			best = s
		}
	}
	if best != l.tip {
		l.follow(best)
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
// rules that its commit descends from, so that none made elsewhere undoes it.
func (p *Policy) Governing(id delta.ID, ns, predicate string, pos int) *Rules {
	b, step := p.rules[ns], p.ledger.committed[id]
	switch {
	case b == nil || step == nil:
		return p.Binding(ns, predicate, pos)
	case step.sight == nil:
		return noRules
	}
	return b.resolve(predicate, func(s *setting[Rules]) bool { return step.sight.saw(s.pos) })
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

// Opener returns an errand for the first admin, if it is hosted here and may still
// start the network's first group.
func (k *Keyring) Opener() (Errand, bool) {
	g := k.policy.ledger.opener
	if g == nil || !k.Hosts(g.Key) || !g.live() || k.policy.Tip() != nil {
		return Errand{}, false
	}
	return Errand{By: k.hosted[g.Key], Grant: g.id}, true
}
