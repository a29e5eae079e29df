package httpapi

import (
	"bytes"
	"cmp"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
)

// encoding/json replaces invalid UTF-8, matches names in any case and lets a
// repeated field win, all silently. Its successor refuses each, and says where.

// replyOptions write what encoding/json would, except that an empty list or
// map is never null.
var replyOptions = json.JoinOptions(jsonv1.DefaultOptionsV1(), json.FormatNilSliceAsNull(false), json.FormatNilMapAsNull(false), jsontext.EscapeForHTML(false))

func encode(w io.Writer, v any) error {
	data, err := json.Marshal(v, replyOptions)
	if err == nil {
		_, _ = w.Write(append(data, '\n')) // It fails if the client has gone, and huma would panic.
	}
	return err
}

// EncodeRequest returns v as a body, or names the field that JSON cannot carry.
func EncodeRequest(v any) ([]byte, error) {
	data, err := json.Marshal(v, jsonv1.OmitEmptyWithLegacySemantics(true))
	return data, nameField(err)
}

var (
	requestOptions = json.RejectUnknownMembers(true)
	boundedOptions = json.JoinOptions(requestOptions, json.WithUnmarshalers(json.UnmarshalFromFunc(boundList)))
)

// decode reads a body as JSON whatever its Content-Type, which `curl -d` sets wrong.
func decode(body io.Reader, v any) error {
	data, err := io.ReadAll(body)
	if options := requestOptions; err == nil {
		// boundList is a third of the work, and a long list takes as many commas.
		if bytes.Count(data, []byte(",")) >= limits.RequestItems {
			options = boundedOptions
		}
		err = json.Unmarshal(data, v, options)
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return errBodySize
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errSlow
	}
	return nameField(err)
}

var errLongList = errors.New("long list")

// boundList sees each value before it is decoded. Without it, three bytes of
// body could claim hundreds of memory, millions of times.
func boundList(d *jsontext.Decoder, _ any) error {
	if kind, done := d.StackIndex(d.StackDepth()); kind == '[' && done >= limits.RequestItems {
		return errLongList
	}
	return errors.ErrUnsupported // Go on as usual.
}

// nameField restates an error of the JSON library as a crdt.FieldError.
func nameField(err error) error {
	if err == nil {
		return nil
	}
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return crdt.Invalid(fieldAt(bad.JSONPointer), "is malformed: %v", bad.Err)
	}
	bad, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return crdt.Invalid("body", "cannot be read: %v", err)
	case errors.Is(err, errLongList):
		return crdt.CheckSize(fieldAt(bad.JSONPointer.Parent()), limits.RequestItems+1, limits.RequestItems, "items or more")
	case errors.Is(err, json.ErrUnknownName):
		return crdt.Invalid(fieldAt(bad.JSONPointer), "is not a field of this request; /openapi.json lists those there are")
	case bad.Err == nil || errors.Is(err, strconv.ErrSyntax) || bad.GoType == reflect.TypeFor[time.Time]():
		return crdt.Invalid(fieldAt(bad.JSONPointer), "must be %s", expected(bad.GoType))
	}
	return crdt.Invalid(fieldAt(bad.JSONPointer), "is refused: %s", brief(bad.Err.Error()))
}

// fieldAt writes /facts/3/object as facts[3].object.
func fieldAt(pointer jsontext.Pointer) string {
	var name strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			name.WriteString("[" + token + "]")
		} else {
			name.WriteString("." + token)
		}
	}
	return cmp.Or(brief(strings.TrimPrefix(name.String(), ".")), "body")
}

// expected says how a value of type t is written.
func expected(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return "an RFC 3339 time, such as 2030-01-31T09:00:00Z"
	case kind == reflect.Bool:
		return "true or false"
	case reflect.Int <= kind && kind <= reflect.Uint64:
		return "a whole number"
	case kind == reflect.Float32 || kind == reflect.Float64:
		return "a number"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Struct || kind == reflect.Map:
		return "an object"
	}
	return "a string"
}

// brief cuts a client's text to what an error may quote.
func brief(text string) string { return fmt.Sprintf("%.160s", text) }

func mebibytes(n int) string { return strconv.Itoa(n>>20) + " MiB" }

// Duration is a crdt.Duration that a request may leave out.
type Duration time.Duration

// MarshalText writes d as in "90s" or "30d".
func (d Duration) MarshalText() ([]byte, error) { return crdt.Duration(d).MarshalText() }

// UnmarshalText reads what MarshalText wrote.
func (d *Duration) UnmarshalText(text []byte) error { return (*crdt.Duration)(d).UnmarshalText(text) }

// or returns *d, or fallback if it was left out.
func (d *Duration) or(fallback time.Duration) time.Duration {
	if d == nil {
		return fallback
	}
	return time.Duration(*d)
}
