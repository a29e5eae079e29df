package simulations

import "fmt"

// causesFirst requires a peer that holds a write to hold all that the writer's
// peer held. It goes by what the simulator saw, not by what the delta claims.
func causesFirst(r *run, c change) error {
	for _, w := range c.gained {
		if cause := r.outside(w.before.deltas, r.seen[c.peer].deltas); cause != nil {
			return fmt.Errorf("%s holds %s without the earlier %s", r.Peers[c.peer], r.describeWrite(w), r.describeWrite(cause))
		}
	}
	return nil
}

// causesEverywhere is causesFirst for all that the peers ended with.
func causesEverywhere(r *run) error {
	var held []*write
	for _, w := range r.writes {
		if r.seen[0].deltas.has(w) {
			held = append(held, w)
		}
	}
	return causesFirst(r, change{0, held})
}

// followsWhatItSaw requires the links of a write to reach every operation on its
// slot that its peer could read and that counted. The model takes the links on trust.
func followsWhatItSaw(r *run, w *write) error {
	if w.before.Waiting {
		return nil // Some of what it held was locked.
	}
	for _, earlier := range r.writes[:w.number] {
		if earlier.address == w.address && w.before.contents.has(earlier) && !w.op.Reaches(earlier.op) && w.before.log.Counts(earlier.id.Delta) {
			return fmt.Errorf("%s does not link to %s, which its peer had", r.describeWrite(w), r.describeWrite(earlier))
		}
	}
	return nil
}
