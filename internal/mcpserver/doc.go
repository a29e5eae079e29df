// Package mcpserver serves a peer over the Model Context Protocol.
//
// Tools run in the process that has the directory open, behind Handler, which is
// streamable HTTP without sessions. Relay is the stdio server: it keeps its client's
// session, and passes each call on to whichever process that is at the time. It
// gives each call an idempotency key, so that one cut off by a crash is sent again
// and takes effect once.
//
// A tool is one call of define, in a function that tools lists. Its schemas come
// from its Go types. The rules of the graph are in package memgraph.
package mcpserver
