package mcpserver

import (
	"context"
	"encoding"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// tool is a description, and what carries it out.
type tool struct {
	*mcp.Tool
	run func(context.Context, call, []byte) (*mcp.CallToolResult, error)
}

// effect is what a tool does to the memory. Clients ask their user according to it.
type effect int

const (
	reads effect = iota
	adds
	replaces
	deletes
)

// An input that embeds lenient ignores arguments that it does not know, as the
// reference server does. Any other refuses them, since they are likely misspelt.
type lenient struct{}

func (lenient) ignoresUnknown() {}

// define makes a tool of do. The SDK's typed tools would replace malformed text
// without a word, allow null for every list, and parse each result twice more.
func define[In, Out any](name string, e effect, description string, do func(context.Context, call, *In) (Out, error)) tool {
	_, open := any(new(In)).(interface{ ignoresUnknown() })
	input := schemaOf(reflect.TypeFor[In](), true, open)
	resolved := must(input.Resolve(nil))
	spec := &mcp.Tool{
		Name: name, Title: strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], "_", " "), Description: description,
		InputSchema: input, OutputSchema: schemaOf(reflect.TypeFor[Out](), false, true),
		Annotations: &mcp.ToolAnnotations{
			ReadOnlyHint: e == reads, DestructiveHint: new(e >= replaces), IdempotentHint: e == reads || e == deletes, OpenWorldHint: new(false),
		},
	}
	return tool{spec, func(ctx context.Context, c call, arguments []byte) (*mcp.CallToolResult, error) {
		var in In
		if err := decode(arguments, resolved, &in); err != nil {
			return nil, fmt.Errorf("the arguments of %s are not valid: %s", name, abridge(err.Error()))
		}
		out, err := do(ctx, c, &in)
		if err != nil {
			return nil, err
		}
		return result(out)
	}}
}

// decode takes an argument that is null as left out, which is what models mean by it.
func decode(arguments []byte, schema *jsonschema.Resolved, in any) error {
	if len(arguments) == 0 {
		arguments = []byte("{}")
	}
	var loose map[string]any
	if err := json.Unmarshal(arguments, &loose); err != nil {
		return err
	}
	maps.DeleteFunc(loose, func(_ string, v any) bool { return v == nil })
	if err := schema.Validate(loose); err != nil {
		return err
	}
	return json.Unmarshal(arguments, in)
}

// abridge drops the middle of a message, where a validator quotes the whole value.
func abridge(message string) string {
	const end = 250
	if len(message) <= 2*end {
		return message
	}
	return strings.ToValidUTF8(message[:end]+"…"+message[len(message)-end:], "")
}

// resultOptions write what the HTTP API does.
var resultOptions = json.JoinOptions(jsonv1.DefaultOptionsV1(), json.FormatNilSliceAsNull(false), jsontext.EscapeForHTML(false))

func encode(v any) ([]byte, error) { return json.Marshal(v, resultOptions) }

// result gives out twice, structured and as text, since clients show a model one
// or the other.
func result(out any) (*mcp.CallToolResult, error) {
	structured, err := encode(out)
	text := structured
	if other, ok := out.(interface{ text() ([]byte, error) }); ok && err == nil {
		text, err = other.text()
	}
	if err != nil {
		return nil, err
	}
	res := &mcp.CallToolResult{StructuredContent: jsonv1.RawMessage(structured), Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}}
	if part, ok := out.(interface{ notice() string }); ok && part.notice() != "" {
		res.Content = append(res.Content, &mcp.TextContent{Text: part.notice()})
	}
	return res, nil
}

// schemaOf describes t in the keywords that draft-07 and 2020-12 share. An open
// schema allows properties that it does not list.
func schemaOf(t reflect.Type, input, open bool) *jsonschema.Schema {
	special := map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[jsonv1.RawMessage](): {Type: "object"}}
	findTexts(t, special)
	root := must(jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: special}))
	var tidy func(*jsonschema.Schema)
	tidy = func(s *jsonschema.Schema) {
		// An empty list is written as one, and some clients refuse a union in an input.
		if len(s.Types) == 2 && (input || slices.Contains(s.Types, "array")) {
			s.Type, s.Types = s.Types[1], nil
		}
		if open && s.Properties != nil {
			s.AdditionalProperties = nil
		}
		for _, property := range s.Properties {
			tidy(property)
		}
		if s.Items != nil {
			tidy(s.Items)
		}
	}
	tidy(root)
	return root
}

// findTexts notes the types within t that are written as strings.
func findTexts(t reflect.Type, special map[reflect.Type]*jsonschema.Schema) {
	switch kind := t.Kind(); {
	case kind != reflect.Pointer && t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		special[t] = &jsonschema.Schema{Type: "string"}
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
		findTexts(t.Elem(), special)
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() || field.Anonymous {
				findTexts(field.Type, special)
			}
		}
	}
}

// must is for what depends on this package's types alone.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// paging is part of the input of every tool whose result may be cut.
type paging struct {
	Cursor string `json:"cursor,omitempty" jsonschema:"The next of an earlier result that was cut. Leave it out at first."`
}

// cut is part of its result.
type cut struct {
	Next   string `json:"next,omitempty"`
	Notice string `json:"notice,omitempty"`
}

func cutAt(next, tool string) cut {
	if next == "" {
		return cut{}
	}
	return cut{next, fmt.Sprintf("This is only part of the result. For more, call %s with the same arguments and cursor %q.", tool, next)}
}

func (c cut) notice() string { return c.Notice }
