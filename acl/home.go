package acl

import (
	"strings"

	"github.com/factmesh/factmesh/eventlog/delta"
)

const (
	homePrefix = "agents/"
	// homeDigits is too many for anyone to find a key with another's home.
	homeDigits = 24
)

// Home returns the namespace for an agent's own memories. It goes by key, so an
// agent that takes over a name inherits nothing.
func Home(key delta.Author) string { return homePrefix + key.String()[:homeDigits] }

// IsHome reports whether ns has the form of some agent's home.
func IsHome(ns string) bool {
	digits, ok := strings.CutPrefix(ns, homePrefix)
	return ok && len(digits) == homeDigits && strings.Trim(digits, "0123456789abcdef") == ""
}

// HomeAccess is what every agent is granted along with its membership.
func HomeAccess(key delta.Author) Access { return Access{Right: Write, Pattern: Pattern(Home(key))} }
