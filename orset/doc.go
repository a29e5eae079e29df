// Package orset is an add-wins observed-remove set. Every add carries a unique
// tag, and a remove names the tags that its author saw, so an add that it did
// not see survives. Replicas that have seen the same operations, in any order
// and any number of times, hold the same values.
//
// A removed tag is remembered for good, in case its add arrives late or again.
// The removed value is not.
package orset
