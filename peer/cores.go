package peer

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// onEveryCore is the parallel.Loop that a peer lends to the pure packages.
func onEveryCore(n int, f func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			f(i)
		}
	}
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		workers.Go(work)
	}
	// Go keeps the newest goroutine for this core, and lets an idle core take it only
	// after some 70 µs. This one takes that place, so the last worker starts at once.
	workers.Go(func() {})
	work()
	workers.Wait()
}
