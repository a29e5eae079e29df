// Package laws is the test suite that every replicated data type runs.
//
// It checks that the same operations give the same state in any allowed order
// and with any duplicates, that this state is what a simple model predicts,
// and that merging is commutative, associative and idempotent. Histories come
// from fixed seeds, and a failure names the flag that repeats it alone:
//
//	go test ./orset -laws.seed=17
//	go test ./orset -laws.histories=100000
package laws
