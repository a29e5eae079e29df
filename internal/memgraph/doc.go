// Package memgraph is the graph of the reference MCP memory server, kept as facts:
//
//	an entity       NAME entityType TYPE    written, so that rival types are a conflict
//	an observation  NAME observation TEXT   added
//	a relation      FROM RELATIONTYPE TO    added
//
// Any other fact in the namespace reads as a relation, but for memories and Factmesh's
// own records. Order comes from the stamps.
//
// Graph.Facts and FromRows go each way. An Index follows a namespace, plans the
// operations of an edit, and cuts pages. The package does no I/O.
package memgraph

// DefaultNamespace holds the graph unless another is named.
const DefaultNamespace = "shared"
