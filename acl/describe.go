package acl

import (
	"cmp"
	"fmt"
	"reflect"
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
		text = fmt.Sprintf("rules of %s: %s", cmp.Or(c.Name, "the namespace"), p.ByName(c.Value))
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

// String returns the rules as in "strategy vote; append-only; owner lifted".
func (r Rules) String() string {
	var words []string
	for field, rule := range reflect.ValueOf(r).Fields() {
		name, _, _ := strings.Cut(strings.ReplaceAll(field.Tag.Get("json"), "_", "-"), ",")
		switch {
		case rule.IsNil():
		case rule.Elem().IsZero():
			words = append(words, name+" lifted")
		case rule.Elem().Kind() == reflect.Bool:
			words = append(words, name)
		case rule.Type().Implements(reflect.TypeFor[fmt.Stringer]()):
			words = append(words, fmt.Sprint(name, " ", rule))
		default:
			words = append(words, fmt.Sprint(name, " ", rule.Elem()))
		}
	}
	return cmp.Or(strings.Join(words, "; "), "the defaults")
}
