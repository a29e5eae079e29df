package factfile

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"slices"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/memgraph"
)

// jsonReader takes any sequence of JSON values. Each is a fact, a list of facts,
// or an object with such a list as its "facts". A fact is an object, or a list
// like a row without a header.
type jsonReader struct {
	*jsontext.Decoder
	file *File
	each func(Record) error
	// types has the first type of each entity in a memory file.
	types map[string]string
}

func (f *File) readJSON(each func(Record) error) error {
	r := &jsonReader{jsontext.NewDecoder(f.rewind()), f, each, map[string]string{}}
	for {
		err := r.value(0)
		bad, malformed := errors.AsType[*jsontext.SyntacticError](err)
		switch {
		case malformed:
			ahead := min(max(bad.ByteOffset-r.InputOffset(), 0), int64(len(r.UnreadBuffer())))
			return lineError(r.line()+bytes.Count(r.UnreadBuffer()[:ahead], []byte{'\n'}), "it is not valid JSON in UTF-8: %w", bad.Err)
		case errors.Is(err, errLongRecord):
			return &LineError{r.line(), errLongRecord}
		case err == io.EOF: //nolint:errorlint // Only the decoder's own means the end.
			return nil
		case err != nil:
			return err
		}
	}
}

// line returns that of the last token read.
func (r *jsonReader) line() int {
	return 1 + r.file.text.newlines - bytes.Count(r.UnreadBuffer(), []byte{'\n'})
}

func (r *jsonReader) value(depth int) error {
	token, err := r.ReadToken()
	if err != nil {
		return err
	}
	r.file.text.record = 0
	record := Record{Line: r.line()}
	switch kind := token.Kind(); {
	case kind == '{':
		return r.object(&record, depth)
	case kind == '[' && depth < 2 && slices.Contains([]jsontext.Kind{'{', '[', ']'}, r.PeekKind()):
		return r.until(']', func() error { return r.value(2) })
	case kind == '[':
		return r.tuple(&record)
	}
	return lineError(record.Line, "a fact is an object with subject, predicate and object, or a list of those three")
}

// until calls read up to the token that closes an object or a list.
func (r *jsonReader) until(end jsontext.Kind, read func() error) error {
	for r.PeekKind() != end {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := r.ReadToken()
	return err
}

func (r *jsonReader) tuple(record *Record) error {
	i := 0
	err := r.until(']', func() error {
		if i++; i > positional {
			return lineError(record.Line, "a list has subject, predicate, object and perhaps a confidence, and this one has more")
		}
		return r.member(record, &fields[i-1])
	})
	return r.emit(record, err)
}

func (r *jsonReader) object(record *Record, depth int) error {
	wraps := false
	var set []*field
	err := r.until('}', func() error {
		token, err := r.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		if depth == 0 && plain(name) == "facts" && r.PeekKind() == '[' {
			wraps = true
			return r.value(1)
		}
		f := fieldNamed(name)
		if f != nil {
			if slices.Contains(set, f) {
				return lineError(record.Line, "%.60q gives the %s a second time", name, f.name)
			}
			set = append(set, f)
			return r.member(record, f)
		}
		value, err := r.ReadValue()
		if value.Kind() != 'n' {
			record.keep(name, bytes.Clone(value))
		}
		return err
	})
	if wraps {
		return err
	}
	if err != nil || len(set) > 0 {
		return r.emit(record, err)
	}
	facts, err := r.memoryFacts(record.others)
	if err != nil {
		return &LineError{record.Line, err}
	} else if facts == nil {
		return r.emit(record, nil)
	}
	for _, f := range facts {
		fact := crdt.Fact{Subject: f.Subject, Predicate: f.Predicate, Object: f.Object}
		if err := r.each(Record{Line: record.Line, Namespace: memgraph.DefaultNamespace, Many: &f.Many, Fact: fact}); err != nil {
			return err
		}
	}
	return nil
}

func (r *jsonReader) member(record *Record, f *field) error {
	value, err := r.ReadValue()
	switch kind := value.Kind(); {
	case err != nil || kind == 'n':
		return err
	case kind == '"':
		value, _ = jsontext.AppendUnquote(nil, value) // The decoder has checked it.
	case (kind == '{' || kind == '[') && f.name != "metadata" && f.name != "derived_from":
		return lineError(record.Line, "%s must be text or a number: give each value a fact of its own", f.name)
	}
	return f.apply(record, string(value))
}

func (r *jsonReader) emit(record *Record, err error) error {
	if err != nil {
		return err
	}
	return r.file.emit(record, r.each)
}
