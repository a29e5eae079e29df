// Package archive is the format of a backup: a stream that is written and read
// in one pass, one entry in memory at a time. Numbers are big-endian.
//
//	"factmesh backup\n", format version (4)
//	for each entry: kind (1), length (4), CRC-32C of those two (4), data
//
// The last entry is the trailer, of kind 0. Its data is the number of entries
// before it (8) and the SHA-256 of every byte before it (32). The checksums
// catch accidents; they do not show who made the archive.
package archive
