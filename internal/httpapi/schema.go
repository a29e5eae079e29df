package httpapi

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// huma derives schemas from Go types, but knows neither the grammar of our text
// types nor how encode and decode treat null. makeExact corrects its document by
// type, so that a route needs no tags for either.

const (
	schemaPrefix  = "#/components/schemas/"
	hashPattern   = `[0-9a-fA-F]{64}`
	numberPattern = `([0-9]+\.?[0-9]*|\.[0-9]+)`
)

type grammar struct{ pattern, meaning string }

var durationGrammar = grammar{
	`[-+]?(0|(` + numberPattern + `(ns|us|µs|μs|ms|s|m|h))+)|` + numberPattern + `d`,
	"A duration, such as 90s, 12h or 30d.",
}

var grammars = map[reflect.Type]grammar{
	reflect.TypeFor[crdt.ID]():       {hashPattern + `\.[0-9]+`, "An operation's ID."},
	reflect.TypeFor[delta.ID]():      {hashPattern, "A SHA-256 hash."},
	reflect.TypeFor[delta.Author]():  {hashPattern, "An agent's public key."},
	reflect.TypeFor[crdt.Version]():  {`none|[0-9a-f]{32}`, "A slot's version."},
	reflect.TypeFor[crdt.Duration](): durationGrammar,
	reflect.TypeFor[Duration]():      durationGrammar,
}

// makeExact runs once every route is registered.
func makeExact(spec *huma.OpenAPI) {
	schemas := spec.Components.Schemas
	inRequests := map[*huma.Schema]bool{}
	for _, path := range spec.Paths {
		if path.Post != nil && path.Post.RequestBody != nil {
			for _, body := range path.Post.RequestBody.Content {
				reach(schemas, body.Schema, inRequests)
			}
		}
	}
	for name, object := range schemas.Map() {
		for property, field := range jsonFields(schemas.TypeFromRef(schemaPrefix + name)) {
			s, ok := object.Properties[property]
			if !ok {
				continue
			}
			refine(s, field.Type)
			if inRequests[object] && s.Type == huma.TypeArray && s.MaxItems == nil {
				s.MaxItems = new(limits.RequestItems)
			}
			// A reply has null for a nil pointer that is not omitted. A request
			// may have it for whatever may be left out.
			required := slices.Contains(object.Required, property)
			if field.Tag.Get("nullable") != "false" && (required && field.Type.Kind() == reflect.Pointer || !required && inRequests[object]) {
				allowNull(s)
			}
		}
	}
}

// reach marks s and every schema inside it.
func reach(schemas huma.Registry, s *huma.Schema, marked map[*huma.Schema]bool) {
	if s == nil || marked[s] {
		return
	}
	marked[s] = true
	values, _ := s.AdditionalProperties.(*huma.Schema)
	for _, inner := range []*huma.Schema{schemas.SchemaFromRef(s.Ref), s.Items, values} {
		reach(schemas, inner, marked)
	}
	for _, property := range s.Properties {
		reach(schemas, property, marked)
	}
}

// jsonFields returns a struct's fields, embedded ones too, by their names in JSON.
func jsonFields(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if other, taken := fields[name]; name != "" && (!taken || len(field.Index) < len(other.Index)) {
			fields[name] = field
		}
	}
	return fields
}

// refine makes s describe the values of t other than nil.
func refine(s *huma.Schema, t reflect.Type) {
	s.Nullable = false
	values, isMap := s.AdditionalProperties.(*huma.Schema)
	switch g, isText := grammars[t]; {
	case isText:
		s.Pattern, s.Description = "^(?:"+g.pattern+")$", strings.TrimSpace(g.meaning+" "+s.Description)
	case t == reflect.TypeFor[json.RawMessage](): // It is always metadata.
		s.Type, s.AdditionalProperties = huma.TypeObject, true
	case t.Kind() == reflect.Pointer:
		refine(s, t.Elem())
	case s.Items != nil:
		refine(s.Items, t.Elem())
	case isMap:
		refine(values, t.Elem())
	}
}

func allowNull(s *huma.Schema) {
	if s.Ref != "" {
		s.Ref, s.AnyOf = "", []*huma.Schema{{Ref: s.Ref}, {Type: "null"}}
	}
	if s.Nullable = s.Type != ""; s.Enum != nil {
		s.Enum = append(s.Enum, nil)
	}
}
