// Package virtual runs the product's replica and protocol on a simulated clock,
// network and disk. It stands in for the packages peer, mesh and diskstore, and
// for nothing else but HPKE.
//
// Everything happens in the caller's goroutine, in the order of one queue of
// events, and all randomness comes from the seed. So a run repeats exactly.
package virtual
