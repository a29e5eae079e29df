package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// By default Go lets garbage grow as large as the live heap, which for a peer is
// all of its facts. A large peer gives up some speed to keep that share down.
const (
	garbageBytes = 96 << 20
	leastPercent = 25
	usualPercent = 100
)

// BoundGarbage sets the collector's pace after each of its runs. It is for the
// whole process, so only main calls it.
func BoundGarbage() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(garbagePercent(live[0].Value.Uint64()))
	runtime.AddCleanup(&live[0], func(struct{}) { BoundGarbage() }, struct{}{})
}

func garbagePercent(liveBytes uint64) int {
	return int(max(leastPercent, usualPercent*garbageBytes/max(liveBytes, garbageBytes)))
}
