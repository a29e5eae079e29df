// Package memory gives agents things to remember and recall in words, on top of
// the public API of peer. It needs no language model and no other server.
//
// A memory is in one of four tiers:
//
//	Working     a few, for minutes, in this process only
//	ShortTerm   a hundred, for a day, in the agent's own namespace
//	LongTerm    for good, in the agent's own namespace
//	Collective  for good, in a namespace that it shares
//
// All but working memories are ordinary claims, whose subject is the memory's ID.
// So they are replicated, encrypted, audited and erased as facts are, and every
// call here can do only what its agent may.
package memory
