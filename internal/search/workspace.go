package search

import "sync"

// workspace is the memory that a ranking works in. It is used again, since the
// collections that so much garbage would cause are what makes a query slow.
type workspace struct {
	measured   map[entry]measures
	seen       map[entry]bool
	candidates []candidate
	counts     []float32
}

var workspaces = sync.Pool{New: func() any { return &workspace{measured: map[entry]measures{}, seen: map[entry]bool{}} }}

func (w *workspace) release() {
	clear(w.measured)
	clear(w.seen)
	clear(w.candidates)
	w.candidates, w.counts = w.candidates[:0], w.counts[:0]
	workspaces.Put(w)
}

// zeros returns n of them, which are good until release.
func (w *workspace) zeros(n int) []float32 {
	w.counts = append(w.counts, make([]float32, n)...)
	return w.counts[len(w.counts)-n:]
}
