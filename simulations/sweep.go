package simulations

import (
	"context"
	"runtime"
	"slices"
	"sync"
)

// Sweep runs n seeds from first on, on every core. It returns the lowest that
// fails, or nil. Any Do steps must be safe to run at the same time.
func Sweep(ctx context.Context, source Source, first, n uint64) (failed *Scenario, err error) {
	var mu sync.Mutex
	next, end := uint64(0), n
	var workers sync.WaitGroup
	for range min(n, uint64(runtime.GOMAXPROCS(0))) {
		workers.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			for next < end {
				i := next
				next++
				mu.Unlock()
				s := source(first + i)
				result, runErr := runVirtual(ctx, s, false)
				mu.Lock()
				if (runErr != nil || result.Violation != nil) && i < end {
					end, failed, err = i, s, runErr
				}
			}
		})
	}
	workers.Wait()
	if err != nil {
		return nil, err
	}
	return failed, nil
}

// shrinkWork bounds the steps that Shrink plays, times the peers.
const shrinkWork = 200_000

// Shrink returns s without the steps that its violation does not need: the same
// check still fails. It returns nil if s passes, or if it is an expectation that
// fails, as that would with no steps before it at all.
func Shrink(ctx context.Context, s *Scenario) (*Scenario, error) {
	result, err := runVirtual(ctx, s, false)
	if err != nil || result.Violation == nil || result.Violation.Check == expectation {
		return nil, err
	}
	best, work := *s, 0
	best.lines = nil
	// try takes out some steps if the run then fails in the same way.
	try := func(from, to int) {
		candidate := best
		candidate.Steps = slices.Delete(slices.Clone(best.Steps), from, to)
		work += len(s.Peers) * (len(candidate.Steps) + len(s.Peers))
		again, err := runVirtual(ctx, &candidate, false)
		if err == nil && again.Violation != nil && again.Violation.Check == result.Violation.Check {
			best = candidate
		}
	}
	for chunk := max(1, len(s.Steps)/2); chunk > 0; {
		before := len(best.Steps)
		for end := before; end > 0 && work < shrinkWork && ctx.Err() == nil; end -= chunk {
			try(max(0, end-chunk), end)
		}
		if chunk > 1 || len(best.Steps) == before {
			chunk /= 2
		}
	}
	return &best, ctx.Err()
}
