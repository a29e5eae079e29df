package httpapi

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
)

func TestBadBodiesNameTheField(t *testing.T) {
	s := serve(t)
	before := s.status().Digest
	with := func(name string, value any) obj { return fact("s", "p", "o", name, value) }
	raw := func(member string) string {
		return `{"namespace":"facts","subject":"s","predicate":"p",` + member + `}`
	}
	for _, c := range []struct {
		field, says string
		body        any
	}{
		{"subject", "is empty", with("subject", " \t")},
		{"predicate", "is empty", with("predicate", nil)},
		{"object", "is empty", with("object", "")},
		{"namespace", "is empty", "null"},
		{"namespace", `".."`, with("namespace", "facts/../x")},
		{"namespace", "empty segment", with("namespace", "facts//x")},
		{"object", "UTF-8", raw("\"object\":\"\xff\"")},
		{"object", "surrogate", raw(`"object":"\ud800 and on"`)},
		{"metadata.k", "UTF-8", raw("\"metadata\":{\"k\":\"\xff\"}")},
		{"object", "must be a string", with("object", 5)},
		{"confidence", "malformed", raw(`"confidence":NaN`)},
		{"confidence", "out of range", raw(`"confidence":1e999`)},
		{"confidence", "from 0 to 1", with("confidence", 1.01)},
		{"confidence", "from 0 to 1", with("confidence", -0.01)},
		{"confidence", "must be a number", with("confidence", "0.5")},
		{"confidence", "does not go with remove", fact("s", "p", "o", "op", "remove", "confidence", 1)},
		{"certainty", "not a field", with("certainty", 1)},
		{"Object", "not a field", with("Object", "o")},
		{"subject", "duplicate", raw(`"subject":"t"`)},
		{"if_version", "not a version", with("if_version", "")},
		{"observed_at", "RFC 3339", with("observed_at", "yesterday")},
		{"derived_from[0]", "operation ID", with("derived_from", []string{"x"})},
		{"metadata", "JSON object", with("metadata", []int{1})},
		{"op", "must be write", with("op", "put")},
		{"many", "means add", fact("s", "p", "o", "op", "write", "many", true)},
		{"replicas", "negative", with("replicas", -1)},
		{"replicas", "whole number", with("replicas", 1.5)},
		{"timeout", "such as 90s", with("timeout", "5")},
		{"timeout", "at most", with("timeout", "1000h")},
		{"body", "malformed", ""},
		{"body", "malformed", "subject=s"},
		{"body", "malformed", "{} {}"},
		{"body", "must be an object", "[]"},
	} {
		if p := s.refused(422, "invalid", "POST /api/facts", c.body); p.Field != c.field || !strings.Contains(p.Detail, c.says) {
			t.Errorf("%q: got field %q and %q; want %q and %q", c.body, p.Field, p.Detail, c.field, c.says)
		}
	}
	s.refused(422, "invalid", "POST /api/facts", with(strings.Repeat("long", 1<<16), 1)) // The reply stays short.
	equal(t, "digest", s.status().Digest, before)
}

func TestBadQueriesNameTheParameter(t *testing.T) {
	s := serve(t)
	for request, field := range map[string]string{
		"/api/facts":                             "namespace",
		"/api/facts?namespace=a/../b":            "namespace",
		"/api/facts?namespace=f&subjekt=s":       "subjekt",
		"/api/facts?namespace=f&namespace=g":     "namespace",
		"/api/facts?namespace=f&subject=%ff":     "subject",
		"/api/facts?namespace=f&subject=100%":    "query",
		"/api/facts?namespace=f&subject=%20":     "subject",
		"/api/facts?namespace=f&limit=0":         "limit",
		"/api/facts?namespace=f&limit=1001":      "limit",
		"/api/facts?namespace=f&cursor=nonsense": "cursor",
		"/api/agents?cursor=!":                   "cursor",
		"/api/events?since=yesterday":            "since",
		"/api/events?agent=%ff":                  "agent",
		"/api/watch?cursor=nonsense":             "cursor",
		"/api/status?verbose":                    "verbose",
	} {
		equal(t, request, s.refused(422, "invalid", "GET "+request, nil).Field, field)
	}
	equal(t, "on a POST", s.refused(422, "invalid", "POST /api/facts?replicas=2", fact("s", "p", "o")).Field, "replicas")
}

func TestInputPastALimit(t *testing.T) {
	s := serve(t)
	before := s.status().Digest
	large := strings.Repeat("x", limits.ObjectBytes)
	for field, body := range map[string]obj{
		"object":    fact("s", "p", large+"x"),
		"subject":   fact(large[:limits.TermBytes+1], "p", "o"),
		"namespace": fact("s", "p", "o", "namespace", large[:limits.NameBytes+1]),
		"source":    fact("s", "p", "o", "source", large[:limits.ProvenanceBytes+1]),
	} {
		equal(t, "field", s.refused(413, "too_large", "POST /api/facts", body).Field, field)
	}
	batch := func(item string, n int) string {
		return `{"namespace":"facts","facts":[` + strings.Repeat(item+",", n-1) + item + `]}`
	}
	for _, body := range []string{
		batch("{}", limits.BatchOps+1),
		batch(`{"subject":"s","predicate":"p","object":"`+large+`"}`, limits.BatchBytes/limits.ObjectBytes+1),
	} {
		equal(t, "field", s.refused(413, "too_large", "POST /api/facts/batch", body).Field, "facts")
	}
	spaces := strings.Repeat(" ", limits.RequestBytes+1)
	equal(t, "with a length", s.refused(413, "too_large", "POST /api/facts", spaces).Field, "body")
	equal(t, "chunked", s.refused(413, "too_large", "POST /api/facts", io.MultiReader(strings.NewReader(spaces))).Field, "body")
	equal(t, "digest", s.status().Digest, before)
}

func TestNamesAreNormalised(t *testing.T) {
	s := serve(t)
	s.ok("POST /api/facts", fact(" Cafe\u0301 ", "p", "1", "namespace", " facts "))
	s.ok("POST /api/facts", fact("Caf\u00e9", "p ", "2"))
	equal(t, "values", s.values(), "Caf\u00e9 p 2")
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"namespace":"n","timeout":"1s","facts":[{"op":"add","subject":"s","confidence":0.5,"metadata":{"a":[1]}}]}`))
	f.Add([]byte(`{"facts":[{"derived_from":[7],"observed_at":3}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if err := decode(bytes.NewReader(body), new(BatchRequest)); err != nil && !errors.Is(err, crdt.ErrInvalid) {
			t.Errorf("an error that names no field: %v", err)
		}
	})
}
