package simulations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/simulations/internal/cluster"
	"github.com/factmesh/factmesh/simulations/internal/loopback"
	"github.com/factmesh/factmesh/simulations/internal/model"
	"github.com/factmesh/factmesh/simulations/internal/virtual"
)

// pollInterval is how often the peers are looked at while time passes.
const pollInterval = 20 * time.Millisecond

// run is one playing of a scenario.
type run struct {
	*cast
	history
	ctx     context.Context
	cluster cluster.Cluster
	world   *virtual.World // the same, or nil if the peers are real
	net     topology
	ordered ordered
	zero    time.Duration // when the first step began, by the cluster's clock
	step    int           // the one in progress, from 1, or else 0
	trace   *trace        // nil until the first step, and if no report can be asked for
	result  *Result
}

// Run plays a scenario on virtual peers. The same scenario gives the same
// result every time. A violation is in the result; an error means that the
// scenario is not valid, or that ctx ended.
func Run(ctx context.Context, s *Scenario) (*Result, error) { return runVirtual(ctx, s, true) }

func runVirtual(ctx context.Context, s *Scenario, traced bool) (*Result, error) {
	r, err := newRun(ctx, s)
	if err != nil {
		return nil, err
	}
	if r.world, err = virtual.New(&r.Layout, s.Seed); err != nil {
		return nil, err
	}
	r.cluster = r.world
	return r.play(s, traced)
}

// RunReal plays a scenario on real peers on loopback, in real time. It passes
// over what they cannot do, and lists that in Result.Skipped.
func RunReal(ctx context.Context, s *Scenario) (*Result, error) {
	r, err := newRun(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := crdt.CheckSize("a real run", len(s.Peers), limits.ScenarioRealPeers, "peers"); err != nil {
		return nil, err
	}
	if r.cluster, err = loopback.New(ctx, &r.Layout); err != nil {
		return nil, err
	}
	r.result.Real = true
	for _, a := range s.Agents {
		if len(a.On) > 1 {
			r.skip(fmt.Sprintf("one key on several peers (%s has a key on each)", a.Name))
		}
	}
	return r.play(s, true)
}

func newRun(ctx context.Context, s *Scenario) (*run, error) {
	c, err := s.cast()
	if err != nil {
		return nil, err
	}
	r := &run{
		cast: c, ctx: ctx,
		history: history{byID: map[crdt.ID]*write{}, slots: map[address]*model.Slot{}, seen: make([]holding, len(c.Peers))},
		result:  &Result{Scenario: cmp.Or(s.Name, "scenario"), About: s.About, Seed: s.Seed, Peers: len(s.Peers)},
	}
	for p := range r.seen {
		r.forget(p)
	}
	return r, nil
}

func (r *run) play(s *Scenario, traced bool) (_ *Result, err error) {
	defer func() { err = errors.Join(err, r.cluster.Close()) }()
	r.guard(func() {
		r.convergeWithin(DefaultDeadline, 0)
		r.govern()
		if r.zero = r.cluster.Now(); traced {
			r.trace = newTrace(r)
		}
		for i, step := range s.Steps {
			if !r.going() {
				return
			}
			r.step = i + 1
			r.perform(step)
		}
		if r.step = 0; r.going() {
			r.finish()
		}
	})
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	if v := r.result.Violation; v != nil && v.Step > 0 {
		v.Line = s.lines[&s.Steps[v.Step-1]]
	}
	for _, w := range r.writes {
		if w.acked {
			r.result.Acknowledged++
		}
	}
	r.result.Elapsed, r.result.trace = r.now(), r.trace
	return r.result, nil
}

// guard turns a panic into a violation, so that it too gets a seed and a
// shrunk history.
func (r *run) guard(f func()) {
	defer func() {
		if p := recover(); p != nil {
			r.fail("panic", fmt.Errorf("%v, in %s", p, panicSite()))
		}
	}()
	f()
}

func (r *run) perform(step Step) {
	if kind := kindOf(step); kind.virtual && r.world == nil {
		r.skip(kind.word)
		r.say("skipped, since real peers cannot do it: %s", formatStep(step))
		return
	}
	step.apply(r)
	r.observe()
}

func (r *run) skip(what string) {
	if !slices.Contains(r.result.Skipped, what) {
		r.result.Skipped = append(r.result.Skipped, what)
	}
}

// mend ends every fault but the clocks'.
func (r *run) mend() {
	r.heal()
	for p := range r.Peers {
		if r.world != nil {
			m := r.world.Peers[p]
			m.Lie, m.Disk.Full, m.Disk.Errors, m.Disk.Doomed = nil, false, 0, false
		}
		if err := r.cluster.Peer(p).Start(); err != nil {
			r.fail(convergence, fmt.Errorf("%s does not start on a working disk: %w", r.Peers[p], err))
		}
	}
}

// finish mends, waits for the peers to converge, and has the checkers look at
// the outcome.
func (r *run) finish() {
	r.mend()
	r.fault("the steps are over, and every fault ends")
	c, ok := r.converge(r.lastDue())
	if ok && r.governed { // Admins mend the grants of roles once policy has been still for a while.
		_, ok = r.converge(r.now() + 2*windDown)
	}
	if !ok {
		return
	}
	r.result.Converged = &c
	r.say("all peers agree %s", c)
	for p := range r.Peers {
		r.cluster.Peer(p).SetSkew(0) // Expiry is a view that depends on the clock.
	}
	r.judge(func(c *checker) error {
		r.result.Checks = append(r.result.Checks, c.name)
		return c.final(r)
	})
}

// lastDue is when the messages now in flight will have arrived.
func (r *run) lastDue() time.Duration {
	if r.world == nil {
		return 0
	}
	return r.world.LastDue() - r.zero
}

func (r *run) now() time.Duration { return r.cluster.Now() - r.zero }

func (r *run) going() bool { return r.result.Violation == nil && r.ctx.Err() == nil }

// pass lets d go by.
func (r *run) pass(d time.Duration) {
	for end := r.now() + d; r.now() < end && r.going(); r.observe() {
		next := min(end, r.now()+pollInterval)
		if r.net.flapping != nil {
			next = min(next, r.net.flipAt)
		}
		r.cluster.Advance(next - r.now())
		if r.net.flapping != nil && r.now() >= r.net.flipAt {
			r.flip()
		}
	}
}

func (r *run) peer(name string) cluster.Peer { return r.cluster.Peer(r.peers[name]) }

// machine is peer, for the steps that only virtual peers can do.
func (r *run) machine(name string) *virtual.Peer { return r.world.Peers[r.peers[name]] }

func (r *run) rows(s seat, a address) ([]crdt.Row, error) {
	return r.cluster.Peer(s.peer).Rows(s.agent.Name, a.namespace, a.Subject, a.Predicate)
}

// say adds a line to the timeline.
func (r *run) say(format string, args ...any) {
	r.result.Timeline = append(r.result.Timeline, Moment{At: r.now(), Text: fmt.Sprintf(format, args...)})
}

// fault is say for a fault, or the end of one.
func (r *run) fault(format string, args ...any) {
	r.say(format, args...)
	r.result.Timeline[len(r.result.Timeline)-1].Fault = true
}

// fail records err, unless it is nil, as the violation that ends the run.
func (r *run) fail(check string, err error) {
	if err != nil && r.result.Violation == nil {
		r.result.Violation = &Violation{Check: check, Detail: err.Error(), At: r.now(), Step: r.step}
	}
}
