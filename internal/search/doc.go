// Package search owns the indexes that are derived from the facts: words ranked
// by BM25, vectors, and the graph.
//
// Each namespace has its own, built when it is first asked for and then fed by
// crdt.Store.Touched, so a write never pays for them. They hold hashes and row
// numbers, and no text. Whatever they find is read again through the store, and
// a Reader sees only the namespaces that it was given, so no rule about who may
// see what is repeated here.
//
// The package is pure: no clock, no I/O, no goroutines. An index costs about 20
// bytes for each row, 9 for each rare word in it and 5 for each common one.
package search
