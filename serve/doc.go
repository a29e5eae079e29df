// Package serve gives an embedded peer the HTTP API of the daemon, so that peerd's
// commands, the dashboard and agents in other languages work beside the program.
//
// It is apart from package peer so that a program that does not need it links none
// of it.
package serve
