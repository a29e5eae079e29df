// Package eventlog owns the hash graph of deltas and its storage in a
// go-datastore: one delta a value, keyed by arrival.
//
// The graph is kept in memory, at about 200 bytes a delta. Operations stay on
// disk until they are asked for. Storing a delta (Storage.Append) and making it
// visible (Graph.Link) are separate steps, so that no reader waits for an fsync
// and none sees a delta that a crash could take back.
package eventlog
