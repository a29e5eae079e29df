package replica

// Totals are counts over everything that the replica can read. They name nothing.
type Totals struct {
	Deltas, Facts, Conflicts, Holes int
	// Dropped has every reason, those never met too.
	Dropped map[string]uint64
}

// Totals takes time in proportion to the slots that have rivals or an expiry.
func (r *Replica) Totals() Totals {
	r.mu.RLock()
	defer r.mu.RUnlock()
	t := Totals{Deltas: r.graph.Len(), Holes: len(r.holes.list()), Dropped: map[string]uint64{}}
	view := r.view()
	for ns := range r.spaces {
		facts, _ := r.facts(ns) // Health reports a namespace that is closed.
		t.Facts += facts.Count(view)
		t.Conflicts += facts.CountConflicts(view)
	}
	for i := range r.drops {
		t.Dropped[dropReasons[i].name] = r.drops[i].Load()
	}
	return t
}
