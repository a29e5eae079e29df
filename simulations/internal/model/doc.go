// Package model says what a slot must read as, straight from the rules and with
// no code of the package crdt. It keeps every operation and works each answer
// out from nothing, so it is slow, and easy to check by eye.
package model
