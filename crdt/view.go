package crdt

import (
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// View is what a read depends on besides the operations.
type View struct {
	// Now hides the claims that have expired by then.
	Now time.Time
	// Name labels an author.
	Name func(delta.Author) string
	// Rules may be nil, which leaves everything at its default.
	Rules Rulebook
	// Funcs are the strategies that the host program has registered.
	Funcs map[string]StrategyFunc
	// Past, if set, makes Rows show an earlier state.
	Past *Past
}

// Rulebook is the part of the replicated policy that ranks claims.
type Rulebook interface {
	// Strategy returns nil for the default.
	Strategy(namespace, predicate string) *Strategy
	Trust(namespace string, author delta.Author) Weight
	HasRole(author delta.Author, role string) bool
	Governed(namespace string) bool
}
