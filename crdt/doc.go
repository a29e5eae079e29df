// Package crdt owns facts: the operations on them, the fold that turns
// operations into state, and the rule that settles disagreement.
//
// A slot is a subject and predicate in one namespace. It holds a multi-value
// register of claims that compete, and an add-wins set of values that coexist.
// Every operation links to the tips of its slot's history, and supersedes the
// claims in its scope that those links reach:
//
//	Write                    the author's own claims in the register
//	Add                      the author's own claims of that value in the set
//	Remove                   every claim of that value in the set
//	Retract                  all of the author's own claims
//	Delete, Write+IfVersion  every claim
//	Append, Undo             nothing
//
// What is left is live. Which live claim wins is decided by a Strategy when it
// is read, so a losing claim is never thrown away.
//
// A governed namespace has records instead: see Record. Its operations share the
// slots' histories and supersede nothing there; a ledger gives them their states.
//
// The package is pure: no clock, no I/O, no goroutines. A Store keeps about 130
// bytes for each operation, and content for live claims only.
package crdt
