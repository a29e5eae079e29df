package factfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/factmesh/factmesh/internal/limits"
)

// The formats. A reader tells the kinds of JSON apart, and CSV from TSV, by itself.
const (
	CSV       = "csv"
	TSV       = "tsv"
	JSON      = "json"
	JSONLines = "jsonl"
	// Memory is the file of the reference MCP memory server.
	Memory = "mcp"
)

// FormatOf returns the format that a file's name implies, or "".
func FormatOf(path string) string {
	return map[string]string{".csv": CSV, ".tsv": TSV, ".json": JSON, ".jsonl": JSONLines, ".ndjson": JSONLines}[strings.ToLower(filepath.Ext(path))]
}

// File is one to read, as often as need be. Only Content is needed.
type File struct {
	Content io.ReaderAt
	// Format is found from the content if it is empty.
	Format string
	// Delimiter is found from the first rows if it is zero.
	Delimiter rune
	// NoHeader takes the first row for a fact, whatever it says.
	NoHeader bool

	// Notes, after a Read, say what was passed over or kept as metadata.
	Notes  []string
	kept   map[string]bool
	text   *text
	layout layout // of a table, from the first Read
}

// LineError is what is wrong with a file, and where.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

func lineError(line int, format string, args ...any) error {
	return &LineError{line, fmt.Errorf(format, args...)}
}

// Read calls each with every fact in the file, and stops at the first error.
func (f *File) Read(each func(Record) error) error {
	f.Notes, f.kept = nil, map[string]bool{}
	switch f.Format {
	case CSV, TSV:
		return f.readTable(each)
	case JSON, JSONLines, Memory:
		return f.readJSON(each)
	case "":
		start, _ := bufio.NewReader(f.rewind()).Peek(1 << 10) // The reader will meet any error again.
		if start = bytes.TrimSpace(start); len(start) > 0 && (start[0] == '{' || start[0] == '[') {
			return f.readJSON(each)
		}
		return f.readTable(each)
	}
	return unknownFormat(f.Format)
}

func unknownFormat(format string) error {
	return fmt.Errorf("the format %.40q is not one of csv, tsv, json, jsonl and mcp", format)
}

// Progress returns how many bytes of Content the present Read has taken.
func (f *File) Progress() int64 {
	at, _ := f.text.raw.Seek(0, io.SeekCurrent) // A SectionReader cannot fail to say.
	return at
}

func (f *File) note(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

var errLongRecord = fmt.Errorf("a record runs past %d MiB; if it should not, a quote or a bracket is left open", limits.RecordBytes>>20)

// text is the content as UTF-8. It counts lines, and bounds each record.
type text struct {
	raw      *io.SectionReader
	decoded  io.Reader
	newlines int
	record   int // bytes since the last record ended
}

func (f *File) rewind() *text {
	raw := io.NewSectionReader(f.Content, 0, math.MaxInt64)
	f.text = &text{raw: raw, decoded: transform.NewReader(bufio.NewReaderSize(raw, 64<<10), unicode.BOMOverride(transform.Nop))}
	return f.text
}

func (t *text) Read(p []byte) (int, error) {
	if t.record > limits.RecordBytes {
		return 0, errLongRecord
	}
	n, err := t.decoded.Read(p)
	t.newlines, t.record = t.newlines+bytes.Count(p[:n], []byte{'\n'}), t.record+n
	return n, err
}

var errNotText = errors.New("it is not UTF-8 text: save the file as UTF-8, in a spreadsheet as \"CSV UTF-8\"")

func (f *File) emit(r *Record, each func(Record) error) error {
	if err := f.finish(r); err != nil {
		return err
	}
	return each(*r)
}
