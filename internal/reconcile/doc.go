// Package reconcile finds the items that one set lacks and another holds, at a
// cost that follows their difference rather than their size.
//
// The asker runs a [Pull] and the other side calls [Set.Answer], keeping no
// state. They exchange fingerprints of ranges of items, drop the ranges that
// agree and split the others, until the asker's share of a range is short
// enough to list. The answerer then hands over what the list lacks. Only the
// asker learns anything; for both to catch up, each pulls.
//
// A pull is of the answering set as it stood at the first reply, so it ends
// however fast that set grows. Its items are handed over once each and in
// ascending order, with none skipped. If an item is higher than its parents
// and was inserted after them, it can therefore be applied on arrival, and an
// interrupted pull keeps its progress.
//
// Fingerprints are sums of IDs, so IDs must be cryptographic hashes. Sums
// withstand accidents, but not a writer who spends great effort on finding two
// groups of items with equal sums. Such a writer could keep its own items
// from being pulled.
//
// The package does no I/O, and nothing in it is safe for concurrent use.
package reconcile
