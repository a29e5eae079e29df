package factfile

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/factmesh/factmesh/internal/limits"
)

// row is the cells of one row that is not blank, trimmed, without the empty ones
// at its end.
type row struct {
	line  int
	cells []string
}

// dialect is how a table is cut into cells.
type dialect struct {
	delimiter rune
	// literal takes quotes for text, as TSV that no spreadsheet wrote does.
	literal bool
}

func (f *File) rows(d dialect) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		next := d.cutter(f.rewind())
		for {
			r, err := next()
			if errors.Is(err, io.EOF) {
				return
			}
			f.text.record = 0
			for i, cell := range r.cells {
				if r.cells[i] = strings.TrimSpace(cell); !utf8.ValidString(cell) || strings.Contains(cell, "\x00") {
					err = &LineError{r.line, errNotText}
				}
			}
			if f.text.newlines == 0 && slices.ContainsFunc(r.cells, func(cell string) bool { return strings.Contains(cell, "\r") }) {
				err = lineError(r.line, "its lines end in CR alone: save the file with LF or CRLF")
			}
			for len(r.cells) > 0 && r.cells[len(r.cells)-1] == "" {
				r.cells = r.cells[:len(r.cells)-1]
			}
			if (err != nil || len(r.cells) > 0) && (!yield(r, err) || err != nil) {
				return
			}
		}
	}
}

func (d dialect) cutter(t *text) func() (row, error) {
	line := 0
	if d.literal {
		lines := bufio.NewReader(t)
		return func() (row, error) {
			text, err := lines.ReadString('\n')
			if line++; err != nil && !errors.Is(err, io.EOF) {
				return row{}, &LineError{line, err}
			} else if text == "" {
				return row{}, io.EOF
			}
			return row{line, strings.Split(text, string(d.delimiter))}, nil
		}
	}
	reader := csv.NewReader(t)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = d.delimiter, -1, d.delimiter != '\t' && d.delimiter != ' '
	return func() (row, error) {
		cells, err := reader.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return row{}, lineError(bad.StartLine, "%w: put a cell that holds a quote in quotes, and double that one", bad.Err)
		} else if err != nil {
			return row{}, &LineError{line + 1, err}
		}
		line, _ = reader.FieldPos(0)
		return row{line, cells}, nil
	}
}

// remark reports whether a row is a comment, or the hint that spreadsheets write.
func (r row) remark() bool {
	return len(r.cells) < required && (strings.HasPrefix(r.cells[0], "#") || strings.HasPrefix(r.cells[0], "sep="))
}

// named counts the required fields that the row names, as a header would.
func (r row) named() (count int) {
	for i := range required {
		if slices.ContainsFunc(r.cells, func(cell string) bool { return fieldNamed(cell) == &fields[i] }) {
			count++
		}
	}
	return count
}

// layout is a table's dialect and header, which is zero if it has none.
type layout struct {
	dialect
	header row
}

// survey finds the layout from the first rows: the delimiter that gives a header,
// or else the most rows of three or four cells.
func (f *File) survey() (layout, error) {
	delimiters := []rune{'\t', ',', ';', '|'}
	if f.Delimiter != 0 {
		delimiters = []rune{f.Delimiter}
	}
	var best, rival dialect
	most := -1
	for _, delimiter := range delimiters {
		d := dialect{delimiter: delimiter}
		seen, fit := 0, 0
		for r, err := range f.rows(d) {
			if seen++; err != nil || seen > limits.SurveyRows {
				break
			}
			if !f.NoHeader && r.named() == required && (fit == 0 || r.spelledOut()) {
				return layout{f.quoting(d), r}, nil
			}
			if len(r.cells) == required || len(r.cells) == positional {
				fit++
			}
		}
		if delimiter == '\t' {
			if fit += f.tabbedRows(); fit > 0 { // Text holds the others, but seldom a tab.
				return layout{dialect: f.quoting(d)}, nil
			}
		}
		if fit > most || most == 0 && delimiter == ',' {
			best, rival, most = d, dialect{}, fit
		} else if fit == most && fit > 0 {
			rival = d
		}
	}
	if rival.delimiter != 0 {
		return layout{}, lineError(1, "both %q and %q could part the cells: add a header, or pass --delimiter", best.delimiter, rival.delimiter)
	}
	return layout{dialect: best}, nil
}

// spelledOut reports whether a row uses the fields' own names, which a fact that
// follows others is far less likely to than their aliases.
func (r row) spelledOut() bool {
	return slices.ContainsFunc(r.cells, func(cell string) bool { return plain(cell) == fields[1].name })
}

// tabbedRows is 1 if the first row is a fact once its quotes are taken for text.
func (f *File) tabbedRows() int {
	for r, err := range f.rows(dialect{'\t', true}) {
		if err == nil && len(r.cells) >= required {
			return 1
		}
		break
	}
	return 0
}

// quoting makes a TSV literal if it cannot be read as a spreadsheet writes one.
func (f *File) quoting(d dialect) dialect {
	if d.delimiter == '\t' {
		for _, err := range f.rows(d) {
			d.literal = errors.Is(err, csv.ErrQuote) || errors.Is(err, csv.ErrBareQuote) || errors.Is(err, errLongRecord)
		}
	}
	return d
}

// column is one of a table. One with a name and no field goes into the metadata.
type column struct {
	*field
	title string
}

func columnsOf(header row) (columns []column, _ error) {
	if header.cells == nil {
		for i := range positional {
			columns = append(columns, column{field: &fields[i]})
		}
		return columns, nil
	}
	if len(header.cells) > limits.Columns {
		return nil, lineError(header.line, "it has %d columns, and the limit is %d", len(header.cells), limits.Columns)
	}
	for _, title := range header.cells {
		columns = append(columns, column{fieldNamed(title), title})
	}
	// A field's own name goes before an alias, which then names another column.
	for i, c := range columns {
		owns := func(other column) bool { return other.field == c.field && plain(other.title) == plain(c.name) }
		if c.field != nil && !owns(c) && slices.ContainsFunc(columns, owns) {
			columns[i].field = nil
		}
	}
	seen := map[column]bool{}
	for _, c := range columns {
		title := c.title
		if c.field != nil {
			c.title = ""
		}
		if title != "" && seen[c] {
			return nil, lineError(header.line, "the column %.60q repeats an earlier one: remove or rename it", title)
		}
		seen[c] = true
	}
	return columns, nil
}

func (f *File) readTable(each func(Record) error) error {
	if f.layout.delimiter == 0 { // A survey of a TSV reads all of it.
		var err error
		if f.layout, err = f.survey(); err != nil {
			return err
		}
	}
	l := f.layout
	columns, err := columnsOf(l.header)
	if err != nil {
		return err
	}
	first := true
	for r, err := range f.rows(l.dialect) {
		switch {
		case err != nil:
			return err
		case r.remark() || slices.Equal(r.cells, l.header.cells):
			continue
		case r.line < l.header.line:
			f.note("line %d is above the header, and is left out", r.line)
			continue
		case first && l.header.cells == nil && !f.NoHeader && r.named() == required-1:
			return lineError(r.line, "it looks like a header, but must name subject, predicate and object; if it is a fact, pass --no-header")
		}
		first = false
		record, err := r.record(columns, l.header.cells != nil)
		if err == nil {
			err = f.emit(&record, each)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r row) record(columns []column, headed bool) (Record, error) {
	record := Record{Line: r.line}
	switch {
	case len(r.cells) > len(columns) && headed:
		return record, lineError(r.line, "it has %d cells, and the header %d: put a cell that holds the delimiter in quotes", len(r.cells), len(columns))
	case len(r.cells) > len(columns) || len(r.cells) < required && !headed:
		return record, lineError(r.line, "it has %d cells; with no header that names subject, predicate and object, a row is those three and perhaps a confidence", len(r.cells))
	}
	for i, cell := range r.cells {
		switch c := columns[i]; {
		case c.field != nil:
			if err := c.apply(&record, unguard(cell)); err != nil {
				return record, err
			}
		case cell == "", c.title == "" && i == 0: // Data frames write their row numbers there.
		case c.title == "":
			return record, lineError(r.line, "column %d has a value and no name in the header", i+1)
		default:
			value, _ := json.Marshal(unguard(cell)) // Every string has a JSON form.
			record.keep(c.title, value)
		}
	}
	return record, nil
}
