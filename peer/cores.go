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
	work()
	workers.Wait()
}
