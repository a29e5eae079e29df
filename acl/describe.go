package acl

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Describe says what the policy operation at index i of d does, and whom it
// concerns. It returns no text for the handling of keys, which changes no right.
func (p *Policy) Describe(d *delta.Delta, i int) (text string, concerns []delta.Author, void error) {
	content, void := decode(&d.Ops[i], p.Right(d.Grant))
	switch c := content.(type) {
	case nil:
		text = "nothing"
	case Grant:
		text, concerns = fmt.Sprintf("%s to %s", c.Access, c.Name), []delta.Author{c.Key}
	case ban:
		text, concerns = "removes "+p.Name(c.Key), []delta.Author{c.Key}
	case []delta.OpID:
		var parts []string
		for _, g := range p.lookup(c) {
			parts, concerns = append(parts, fmt.Sprintf("%s from %s", g.Access, g.Name)), append(concerns, g.Key)
		}
		text = strings.Join(parts, ", ")
	case takeBack:
		text = fmt.Sprintf("takes back deltas: %d", len(c))
	case erase:
		count := 0
		for _, n := range c.Runs {
			count += int(n)
		}
		text = fmt.Sprintf("erases operations: %d", count)
	case change[Rules]:
		rules, _ := json.Marshal(p.ByName(c.Value)) // Every field has a JSON form.
		text = fmt.Sprintf("rules of %s: %s", cmp.Or(c.Name, "the namespace"), rules)
	case change[*crdt.Weight]:
		if text = "trust in " + p.label(c.Name); c.Value == nil {
			text += " is not set"
		} else {
			text += fmt.Sprint(" is ", c.Value.Float())
		}
	case change[[]Access]:
		text = fmt.Sprintf("role %s is %v", c.Name, c.Value)
	default:
		text = describeOrder(c)
	}
	return text, concerns, void
}
