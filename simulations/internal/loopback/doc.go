// Package loopback runs a scenario on real peers: libp2p and gossipsub over TCP
// on 127.0.0.1, stores in a temporary directory, and the wall clock. It uses
// only the public API of the package peer.
package loopback
