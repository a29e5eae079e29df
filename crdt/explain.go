package crdt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// explain says why a live claim in the register does not stand.
func (j *judge) explain(loser *node) string {
	if j.winner == nil {
		return j.dispute
	}
	return j.describe(j.winner) + " beats " + j.describe(loser) + " because " + j.because(j.winner, loser)
}

// label describes the strategy, with agents by name.
func (j *judge) label() string {
	named := *j.Strategy
	named.Authority = slices.Clone(named.Authority)
	for i, who := range named.Authority {
		var key delta.Author
		if key.UnmarshalText([]byte(who)) == nil {
			named.Authority[i] = j.view.Name(key)
		}
	}
	return named.String()
}

func (j *judge) describe(n *node) string {
	trust := ""
	if w := j.trust(n); w != FullTrust {
		trust = fmt.Sprintf(", trust %v", w.Float())
	}
	return fmt.Sprintf("%s from %s (confidence %v%s)", brief(n.object), j.view.Name(n.origin.author), n.confidence.Float(), trust)
}

// because follows compare, and names the first difference.
func (j *judge) because(winner, loser *node) string {
	measure := "confidence"
	if j.trust(winner) != j.trust(loser) {
		measure = "confidence times trust"
	}
	won, lost := j.tally(winner), j.tally(loser)
	switch {
	case strings.HasPrefix(j.Name, FuncPrefix):
		return fmt.Sprintf("the strategy function %q picked it", strings.TrimPrefix(j.Name, FuncPrefix))
	case j.Name == LWW:
		return later(winner, loser)
	case !j.eligible(loser):
		return "only claims from " + strings.Join(j.Sources, " or ") + " compete"
	case j.Name == Freshest && winner.observed().Equal(loser.observed()):
		return "they were observed at the same time and " + later(winner, loser)
	case j.Name == Freshest:
		return fmt.Sprintf("it was observed later, at %s against %s", winner.observed().Format(time.RFC3339Nano), loser.observed().Format(time.RFC3339Nano))
	case j.rank(winner) != j.rank(loser):
		return "its author has the higher authority"
	case won.weight != lost.weight:
		return fmt.Sprintf("its votes (%d) weigh %v, and the other's (%d) weigh %v", won.votes, billionths(won.weight), lost.votes, billionths(lost.weight))
	case j.HalfLife != 0 && j.aged(winner) != j.aged(loser):
		return fmt.Sprintf("its %s is higher once age is counted, at a half-life of %v", measure, j.HalfLife)
	}
	tied := map[string]string{Vote: "the vote is tied, ", Learned: "the vote is tied, ", ByAuthority: "their authority is equal, "}[j.Name]
	if j.aged(winner) != j.aged(loser) {
		return strings.Replace(tied, ", ", " and ", 1) + "its " + measure + " is higher"
	}
	return tied + "their " + measure + " is equal and " + later(winner, loser)
}

func later(winner, loser *node) string {
	if winner.origin.stamp == loser.origin.stamp && winner.depth() == loser.depth() {
		return "at the same stamp its ID is greater"
	}
	return "it was written later"
}

func billionths(n int64) float64 { return float64(n) / float64(Certain) }

// brief quotes the start of text, for a message.
func brief(text string) string {
	const most = 60
	if len(text) <= most*utf8.UTFMax && utf8.RuneCountInString(text) <= most {
		return strconv.Quote(text)
	}
	return fmt.Sprintf("%.*q…", most, text)
}
