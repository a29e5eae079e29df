// Package cli is the peerd command line: it parses, calls and prints.
//
// Commands are clients of the HTTP API, so each rule is written once. They call
// the process that has their directory open, or else open it themselves, behind
// the same server: offline, unless they run for long.
//
// A feature is one file of functions that return commands, and their lines in
// commands. Its flags get their environment variables by themselves. Use show and
// list to call the API, and app.printf, app.table and app.warn to print: those
// honour --json and escape users' text.
package cli
