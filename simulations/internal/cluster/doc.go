// Package cluster says what a scenario needs of the peers that it runs on. The
// packages virtual and loopback each provide it.
package cluster
