// Package factfile reads and writes files of facts: CSV, TSV, JSON, JSON Lines and
// the memory file of the reference MCP server.
//
// Reading takes files as people and spreadsheets save them, and streams. Where a
// file can be read in two ways it stops, and names the line and the way out.
package factfile
