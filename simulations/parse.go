package simulations

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/factmesh/factmesh/internal/limits"
)

// Parse reads a scenario from YAML and validates it. Errors name the line. The
// seed is 1 unless the file gives one.
func Parse(r io.Reader) (*Scenario, error) {
	data, err := io.ReadAll(io.LimitReader(r, limits.ScenarioBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limits.ScenarioBytes {
		return nil, fmt.Errorf("the scenario is over the limit of %d bytes", limits.ScenarioBytes)
	}
	var documents []yaml.Node
	if err := yaml.Load(data, &documents, yaml.WithAllDocuments()); err != nil {
		return nil, syntaxError(err, string(data))
	}
	if len(documents) != 1 || len(documents[0].Content) == 0 {
		return nil, fmt.Errorf("the file has %s, and must have one, with peers and steps", count(len(documents), "YAML document"))
	}
	s := &Scenario{Seed: 1, lines: map[any]int{}}
	if err := s.decode(documents[0].Content[0], reflect.ValueOf(s).Elem()); err != nil {
		return nil, err
	}
	if err := s.Validate(); err != nil {
		return nil, err
	}
	return s, nil
}

// syntaxError quotes the lines at fault in ASCII, which shows a tab or a no-break
// space for what it is. The cause is often on the line before the one reported.
func syntaxError(err error, text string) error {
	var e *yaml.LoadError
	if !errors.As(err, &e) {
		return err
	}
	if e.Mark.Line == 0 {
		return fmt.Errorf("not YAML: %s; save the file as UTF-8", printable(e.Message))
	}
	within := ""
	switch {
	case strings.Contains(e.ContextMsg, "alias"):
		within = ` (put the pattern "*" in quotes)`
	case strings.HasPrefix(e.Message, "found character"):
		within = " (indent with spaces, and put odd text in quotes)"
	case e.ContextMark.Line > 0 && e.ContextMark.Line != e.Mark.Line:
		within = fmt.Sprintf(" (%s from line %d)", e.ContextMsg, e.ContextMark.Line)
	}
	lines := strings.SplitAfterN(text, "\n", e.Mark.Line+1)
	end := min(e.Mark.Line, len(lines))
	near := ""
	for _, line := range lines[max(0, end-2):end] {
		near += fmt.Sprintf("%.40s", line)
		if !strings.HasSuffix(near, line) {
			near += "...\n"
		}
	}
	return fmt.Errorf("line %d: not YAML: %s%s, in %+q", e.Mark.Line, printable(e.Message), within, strings.TrimRight(near, "\r\n"))
}

func errorAt(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...))
}

func blank(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style == 0 }

// decode fills v from n. It goes by v's type and not by YAML's guess at n's, so
// that the text 1.10 or no stays as it was typed, and its errors speak of the
// file and not of Go.
func (s *Scenario) decode(n *yaml.Node, v reflect.Value) error {
	s.lines[v.Addr().Interface()] = n.Line
	switch {
	case n.Kind == yaml.AliasNode:
		return errorAt(n, "aliases are not supported: write the value out")
	case v.Type() == reflect.TypeFor[Step]():
		return s.decodeStep(n, v)
	case blank(n):
		return nil
	case v.Kind() == reflect.Struct:
		return s.decodeFields(n, v)
	case v.Kind() == reflect.Slice:
		return s.decodeList(n, v)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return s.decode(n, v.Elem())
	case n.Kind != yaml.ScalarNode:
		return errorAt(n, "expected a single value; put it in quotes if it is text")
	}
	return decodeScalar(n, v)
}

func decodeScalar(n *yaml.Node, v reflect.Value) (err error) {
	var want string
	switch p := v.Addr().Interface().(type) {
	case *string:
		*p = n.Value
	case *time.Duration:
		*p, err = parseDuration(n.Value)
		want = "a time such as 500ms, 2s, 1h, 30d or 5y"
	case *float64:
		*p, err = strconv.ParseFloat(n.Value, 64)
		want = "a number such as 0.8"
	case *uint64:
		*p, err = strconv.ParseUint(n.Value, 10, 64)
		want = "a whole number"
	case *bool:
		*p, err = strconv.ParseBool(n.Value)
		want = "true or false"
	}
	if err != nil {
		return errorAt(n, "%s is not %s", quote(n.Value), want)
	}
	return nil
}

// decodeList takes a lone item as a list of one.
func (s *Scenario) decodeList(n *yaml.Node, v reflect.Value) error {
	items := n.Content
	switch {
	case n.Kind == yaml.MappingNode:
		return errorAt(n, "expected a list: begin each item with a dash")
	case n.Kind == yaml.ScalarNode && v.Addr().Interface() == any(&s.Peers):
		return s.numberPeers(n)
	case n.Kind == yaml.ScalarNode && v.Type().Elem().Kind() == reflect.Slice:
		return errorAt(n, "expected a list of lists, as in [[a, b], [c]]")
	case n.Kind == yaml.ScalarNode:
		items = []*yaml.Node{n}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if item.Kind == yaml.ScalarNode && v.Type().Elem().Kind() == reflect.Slice {
			return errorAt(item, "put each group in brackets of its own, as in [[a, b], [c]]")
		}
		if err := s.decode(item, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// numberPeers reads `peers: 3` as p1, p2 and p3.
func (s *Scenario) numberPeers(n *yaml.Node) error {
	peers, err := strconv.Atoi(n.Value)
	if err != nil || peers < 1 || peers > limits.ScenarioPeers {
		return errorAt(n, "peers must be a list such as [a, b, c], or a number from 1 to %d", limits.ScenarioPeers)
	}
	s.Peers = numbered("p", peers)
	return nil
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i+1)
	}
	return names
}

// fields returns the keys of a struct in a file, and the field of each.
func fields(v reflect.Value) (keys []string, values map[string]reflect.Value) {
	values = map[string]reflect.Value{}
	for i := range v.NumField() {
		if key := v.Type().Field(i).Tag.Get("yaml"); key != "" {
			keys, values[key] = append(keys, key), v.Field(i)
		}
	}
	return keys, values
}

func (s *Scenario) decodeFields(n *yaml.Node, v reflect.Value) error {
	keys, values := fields(v)
	if n.Kind != yaml.MappingNode {
		return errorAt(n, "expected keys with values; the keys are %s", strings.Join(keys, ", "))
	}
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		field, ok := values[key.Value]
		switch {
		case !ok:
			return errorAt(key, "unknown key %s; the keys here are %s", quote(key.Value), strings.Join(keys, ", "))
		case seen[key.Value]:
			return errorAt(key, "%s is given twice", key.Value)
		}
		seen[key.Value] = true
		if err := s.decode(n.Content[i+1], field); err != nil {
			return err
		}
	}
	return nil
}

// decodeStep reads `heal`, `crash: a` or `crash: {peer: a}`.
func (s *Scenario) decodeStep(n *yaml.Node, v reflect.Value) error {
	word, body := n, &yaml.Node{Kind: yaml.ScalarNode}
	if n.Kind == yaml.MappingNode && len(n.Content) == 2 {
		word, body = n.Content[0], n.Content[1]
	} else if n.Kind != yaml.ScalarNode {
		return errorAt(n, "a step is one word and its value: begin each step with a dash, and indent its keys under the word")
	}
	kind := findKind(func(k stepKind) bool { return k.word == word.Value })
	if kind == nil {
		var words []string
		for _, k := range stepKinds {
			words = append(words, k.word)
		}
		return errorAt(word, "unknown step %s; the steps are %s", quote(word.Value), strings.Join(words, ", "))
	}
	step := reflect.New(reflect.TypeOf(kind.zero)).Elem()
	target := step
	switch {
	case step.NumField() == 0 && !blank(body):
		return errorAt(body, "%s takes no value", kind.word)
	case step.NumField() > 0 && body.Kind != yaml.MappingNode:
		target = step.Field(0)
	}
	if err := s.decode(body, target); err != nil {
		return err
	}
	v.Set(step)
	return nil
}
