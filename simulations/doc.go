// Package simulations shows what agents read during a partition and after it.
//
// A [Scenario] names peers and agents, and lists steps: writes, faults and
// expectations. [Run] plays it on the product's own replica and protocol, with a
// virtual clock, network and disk; the seed fixes the whole run. [RunReal] plays
// it on real peers on loopback. Either way every fault is then healed, and the
// checkers judge the outcome.
//
// A kind of step is a type in a step_*.go file and a line in stepKinds. A
// checker is a check_*.go file and a line in checkers.
package simulations
