package simulations

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// String returns the scenario as a file that Parse reads back, one step a line.
// A Do step is written without its logic, which Parse refuses.
func (s *Scenario) String() string {
	var b strings.Builder
	head := Scenario{Name: s.Name, About: s.About, Peers: s.Peers, Governed: s.Governed, Deadline: s.Deadline}
	for _, field := range formatFields(head) {
		fmt.Fprintln(&b, field)
	}
	fmt.Fprintln(&b, "seed:", s.Seed)
	if len(s.Agents) > 0 {
		fmt.Fprintln(&b, "agents:")
	}
	for _, a := range s.Agents {
		fmt.Fprintf(&b, "  - {%s}\n", strings.Join(formatFields(a), ", "))
	}
	fmt.Fprintln(&b, "steps:")
	for _, step := range s.Steps {
		fmt.Fprintln(&b, "  -", formatStep(step))
	}
	return b.String()
}

func formatStep(step Step) string {
	word, v, set := kindOf(step).word, reflect.ValueOf(step), formatFields(step)
	switch {
	case len(set) == 0:
		return word
	case len(set) == 1 && !v.Field(0).IsZero() && !v.Field(0).CanFloat(): // A bare chance would not say what of.
		return word + ": " + formatValue(v.Field(0))
	}
	return word + ": {" + strings.Join(set, ", ") + "}"
}

// formatFields returns "key: value" for each field of a struct that is set.
func formatFields(object any) (set []string) {
	keys, values := fields(reflect.ValueOf(object))
	for _, key := range keys {
		if !values[key].IsZero() {
			set = append(set, key+": "+formatValue(values[key]))
		}
	}
	return set
}

var plainWord = regexp.MustCompile(`^\w[\w./-]*$`)

func formatValue(v reflect.Value) string {
	switch value := reflect.Indirect(v).Interface().(type) {
	case string:
		if plainWord.MatchString(value) {
			return value
		}
		return strconv.Quote(value)
	case time.Duration:
		return formatDuration(value)
	}
	if v.Kind() != reflect.Slice {
		return fmt.Sprint(reflect.Indirect(v).Interface())
	}
	items := make([]string, v.Len())
	for i := range items {
		items[i] = formatValue(v.Index(i))
	}
	return "[" + strings.Join(items, ", ") + "]"
}
