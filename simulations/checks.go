package simulations

import (
	"runtime"
	"strings"
)

// The violations that steps find for themselves.
const (
	expectation = "expectation"
	convergence = "convergence"
)

// checker watches for one kind of violation. Its hooks may be nil, but for final.
type checker struct {
	name string
	// virtual is set if it needs to see inside the peers.
	virtual bool
	// wrote is called after each write.
	wrote func(*run, *write) error
	// changed is called, in a virtual run, when a peer has started or its log has grown.
	changed func(*run, change) error
	// final is called once the peers have converged.
	final func(*run) error
}

// change is the writes that a peer was not seen to hold before.
type change struct {
	peer   int
	gained []*write
}

// checkers returns them in the order that they run. It is a function because
// some of them let time pass, which calls the others.
func checkers() []checker {
	return []checker{
		{name: convergence, final: stillConverged},
		{name: "durability", wrote: reachedTheDisk, changed: keepsPromises, final: acknowledgedEverywhere},
		{name: "agreement", final: sameFacts},
		{name: "access", wrote: hadRight, final: refusesNonReaders},
		{name: "causality", virtual: true, wrote: followsWhatItSaw, changed: causesFirst, final: causesEverywhere},
		{name: "model", virtual: true, wrote: writerMatchesModel, final: allMatchModel},
		{name: "history", virtual: true, wrote: undoesOnlyItsOwn, final: replaysMatchModel},
		{name: "keys and roles", virtual: true, wrote: sealedForReaders, final: rolesFit},
		{name: "erasure", virtual: true, final: erasuresHold},
		{name: linearizability, virtual: true, final: linearizable},
		{name: "records", wrote: writerMatchesRegister, final: sameRecords},
		{name: "quiet", virtual: true, final: fallsQuiet},
	}
}

// judge asks each checker that applies to this run, until one objects.
func (r *run) judge(ask func(*checker) error) {
	for _, c := range checkers() {
		if r.going() && (!c.virtual || r.world != nil) {
			r.fail(c.name, ask(&c))
		}
	}
}

func call[T any](hook func(*run, T) error, r *run, subject T) error {
	if hook == nil {
		return nil
	}
	return hook(r, subject)
}

// panicSite names the function that panicked. Call it from the deferred function.
func panicSite() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		if frame, more := frames.Next(); !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return frame.Function
		}
	}
}
