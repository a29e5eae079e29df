// Package delta owns the signed bytes: how a delta is encoded, decoded and
// verified. It knows nothing of what operations mean. docs/format.md gives the
// layout byte by byte.
package delta
