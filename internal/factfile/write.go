package factfile

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"io"

	"github.com/factmesh/factmesh/crdt"
)

// Writer writes claims in a form that Read takes back.
type Writer interface {
	Write(*crdt.Claim) error
	// Close ends the file, and leaves what it is written to open.
	Close() error
}

// NewWriter returns a Writer of one of the formats.
func NewWriter(w io.Writer, format string) (Writer, error) {
	switch format {
	case JSON, JSONLines:
		return &jsonWriter{out: bufio.NewWriter(w), list: format == JSON}, nil
	case Memory:
		return &memoryWriter{out: bufio.NewWriter(w)}, nil
	case CSV, TSV:
		t := tableWriter{csv.NewWriter(w), make([]string, len(fields))}
		if format == TSV {
			t.out.Comma = '\t'
		}
		for i, f := range fields {
			t.cells[i] = f.name
		}
		return t, t.out.Write(t.cells)
	}
	return nil, unknownFormat(format)
}

type tableWriter struct {
	out   *csv.Writer
	cells []string
}

func (t tableWriter) Write(c *crdt.Claim) error {
	for i, f := range fields {
		t.cells[i] = guard(f.get(c))
	}
	return t.out.Write(t.cells)
}

func (t tableWriter) Close() error {
	t.out.Flush()
	return t.out.Error()
}

type jsonWriter struct {
	out     *bufio.Writer // It keeps its first error for Flush.
	list    bool
	written bool
}

func (j *jsonWriter) Write(c *crdt.Claim) error {
	if j.list && j.written {
		j.out.WriteByte(',')
	} else if j.list {
		j.out.WriteByte('[')
	}
	j.written = true
	encoder := json.NewEncoder(j.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(c)
}

func (j *jsonWriter) Close() error {
	if j.list && j.written {
		j.out.WriteString("]\n")
	} else if j.list {
		j.out.WriteString("[]\n")
	}
	return j.out.Flush()
}
