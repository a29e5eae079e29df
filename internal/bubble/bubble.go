// Package bubble runs tests on a virtual clock.
package bubble

import (
	"runtime"
	"testing"
	"testing/synctest"
)

// Test is synctest.Test on one thread, and is not for parallel tests. The race
// detector itself can crash at random if a bubble runs on several:
// https://go.dev/issue/78156. It still finds races on one.
func Test(t *testing.T, test func(*testing.T)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, test)
}
