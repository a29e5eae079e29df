package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/factmesh/factmesh/crdt"
)

// document is the OpenAPI document, read by a validator that is not huma's.
type document struct {
	api *api
	// schemas takes an object whose keys name the schemas of their values.
	schemas *jsonschema.Resolved
}

var theDocument = sync.OnceValue(func() *document {
	a := &api{mux: http.NewServeMux()}
	a.handler()
	served := httptest.NewRecorder()
	a.mux.ServeHTTP(served, httptest.NewRequest(http.MethodGet, "/openapi.json", nil))
	schemas := into[struct {
		Components struct{ Schemas json.RawMessage }
	}](served.Body.Bytes()).Components.Schemas
	text := fmt.Sprintf(`{"properties": %s, "additionalProperties": false}`, schemas)
	return &document{a.described(), must(into[*jsonschema.Schema]([]byte(strings.ReplaceAll(text, schemaPrefix, "#/properties/"))).Resolve(nil))}
})

func (d *document) check(s *huma.Schema, data []byte) error {
	return d.schemas.Validate(obj{strings.TrimPrefix(s.Ref, schemaPrefix): into[any](data)})
}

func (d *document) checkType(t reflect.Type, data []byte) error {
	return d.check(d.api.huma.OpenAPI().Components.Schemas.Schema(t, true, ""), data)
}

// checkReply is called for each reply in this package's tests, whatever its route.
func (d *document) checkReply(res *http.Response, data []byte) error {
	_, pattern := d.api.mux.Handler(res.Request)
	method, path, _ := strings.Cut(pattern, " ")
	item := d.api.huma.OpenAPI().Paths[path]
	if item == nil {
		return nil // It is outside the document, as the document itself is.
	}
	op := map[string]*huma.Operation{"GET": item.Get, "POST": item.Post, "PUT": item.Put, "DELETE": item.Delete}[method]
	reply := op.Responses["default"]
	if res.StatusCode == http.StatusOK {
		reply = op.Responses["200"]
	}
	content := reply.Content[res.Header.Get("Content-Type")]
	if content == nil {
		return errors.New("the document has no " + res.Header.Get("Content-Type"))
	}
	return d.check(content.Schema, data)
}

// fill sets v to a value with nothing empty in it, down to the given depth.
// Below that, pointers, lists and maps are nil.
func fill(v reflect.Value, tag reflect.StructTag, depth int) {
	switch t := v.Type(); {
	case !v.CanSet() && t.Kind() != reflect.Struct:
	case t == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1, 1)))
	case t == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`{"a": [null]}`))
	case t == reflect.TypeFor[crdt.Version]():
		v.SetString(string(crdt.None))
	case t.Kind() == reflect.Struct:
		for field, inner := range v.Fields() {
			if field.IsExported() || field.Anonymous {
				fill(inner, field.Tag, depth)
			}
		}
	case t.Kind() == reflect.String:
		first, _, _ := strings.Cut(tag.Get("enum")+tag.Get("const"), ",")
		v.SetString(cmp.Or(first, "text"))
	case t.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt() || v.CanUint() || v.CanFloat():
		v.Set(reflect.ValueOf(1).Convert(t))
	case depth <= 0 && tag.Get("minItems")+tag.Get("nullable") == "":
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		fill(v.Elem(), tag, depth-1)
	case t.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(t, 1, 1))
		fill(v.Index(0), tag, max(depth-1, 0))
	case t.Kind() == reflect.Map:
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		fill(key, "", 0)
		fill(value, "", depth-1)
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(key, value)
	}
}

func TestEveryTypeEncodesAsItsSchemaSays(t *testing.T) {
	d := theDocument()
	schemas := d.api.huma.OpenAPI().Components.Schemas
	for name := range d.schemas.Schema().Properties {
		for _, depth := range []int{0, 3} {
			v := reflect.New(schemas.TypeFromRef(schemaPrefix + name)).Elem()
			fill(v, "", depth)
			var data bytes.Buffer
			if err := errors.Join(encode(&data, v.Interface()), d.checkType(v.Type(), data.Bytes())); err != nil {
				t.Errorf("%s: %v\n%s", name, err, &data)
			}
		}
	}
}

func TestSchemasAgreeWithTheServerOnRequests(t *testing.T) {
	s := serve(t)
	id := into[crdt.Result](s.ok("POST /api/facts", fact("a", "p", "1"))).ID.String()
	for field, values := range map[string][]any{
		"metadata":     {obj{"a": nil}, nil, []int{1}, "text"},
		"derived_from": {[]string{id}, []string{strings.ToUpper(id)}, []string{id[:64]}, []string{id[1:]}, nil},
		"timeout":      {"90s", "1m0.5s", ".5s", "+1ms", "0.001d", "1", "1w", "1d1s", "", 90, nil},
		"if_version":   {"none", "", "v1", nil},
		"op":           {"add", "put", nil},
		"confidence":   {0, 1.5, "1", nil},
		"subject":      {"", nil},
		"colour":       {"red"},
	} {
		for i, value := range values {
			body := must(json.Marshal(fact(fmt.Sprint(field, i), "p", "1", field, value)))
			refusal := theDocument().checkType(reflect.TypeFor[FactRequest](), body)
			if res := s.open(t.Context(), "POST /api/facts", string(body)); (res.StatusCode == http.StatusOK) != (refusal == nil) {
				t.Errorf("%s: the server says %s, and the schema %v", body, res.Status, refusal)
			}
		}
	}
}
