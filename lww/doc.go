// Package lww is a last-writer-wins register. Replicas that have seen the same
// writes, in any order and any number of times, hold the same value: the one
// with the latest stamp and, among equal stamps, the greatest write ID.
//
// Losing writes are forgotten, so a register takes constant space.
package lww
