// Package diskstore is go-ds-badger made safe to hold the only copy of a log.
//
//   - A write that returns nil is on disk. A write that fails may or may not be.
//   - A torn tail, left by a crash in mid-write, is cut off at Open.
//   - Any other damage is found at Open. The store is set aside whole, and its
//     intact values are copied into a fresh one; [Store.Damage] tells of it.
//   - A full disk fails writes with [ErrFull] until there is room. Reading,
//     closing and reopening need none.
//
// All of this rests on Badger's value logs, which hold every write with a
// checksum and are never collected. Its tables are only an index into them.
// Badger 1.6 answers damage by dropping data or ending the process, so it sees
// no file that this package has not checked first.
//
// After a crash, the loss of a log's very end, or a sector of zeros in a last
// commit that wrote over a runway, looks like a torn tail and passes for one.
// After a clean close it is reported.
//
// A [Snapshot] reads a store from its value logs, whether or not it is open.
//
// Open reads every file once. The index stays in memory. Deleted and
// overwritten values stay on disk until [Store.Scrub].
//
// For a store in DIR, the package also owns DIR.lock, DIR.copy, DIR.retired and
// DIR.damaged-N.
package diskstore
