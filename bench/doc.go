// Bench times Factmesh beside its rivals, in one process, on a real disk and
// loopback TCP. It is a module of its own so that the rivals stay out of the
// library's go.mod.
//
//	go -C bench run . [-json] [-only NAME,...] [-runs N] [-rival=false] [-floor] [-cpuprofile FILE]
//	go -C bench run . growth|features|swarm|soak
//	go -C bench run . triples FILE
//	go -C bench run . crowd ANSWERS TRUTH
//	go -C bench run . recall|learn|days|closure|latency ...
//
// A row is one workload, written once against the cluster interface. The sides
// take turns at it, each run on fresh stores and the same facts, and the median
// run is reported. Once the clock has stopped, every fact is read back from
// every peer; a run that fails this check fails the benchmark.
//
// The last line evaluates search and memory: see docs/search.md and docs/memory.md.
//
// The comparison with the reference MCP memory server is apart, in mcp/run.
//
// Stores go under the system's temporary directory. If that is held in memory,
// point TMPDIR at a disk. With go -C, relative paths start at bench/.
package main
