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
	case JSON:
		return &jsonWriter{bufio.NewWriter(w), "[", "[]\n"}, nil
	case JSONLines:
		return &jsonWriter{out: bufio.NewWriter(w)}, nil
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
	out *bufio.Writer
	// before goes before the next claim, and end after the last.
	before, end string
}

func (j *jsonWriter) Write(c *crdt.Claim) error {
	_, _ = j.out.WriteString(j.before) // Every later call returns the error.
	if j.before != "" {
		j.before, j.end = ",", "]\n"
	}
	encoder := json.NewEncoder(j.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(c)
}

func (j *jsonWriter) Close() error {
	_, _ = j.out.WriteString(j.end)
	return j.out.Flush()
}
