package limits_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var update = flag.Bool("update", false, "write the table in docs/limits.md from the source")

const (
	page      = "../../docs/limits.md"
	tableHead = "| Limit | Value | What it bounds, and why |\n|---|---|---|\n"
)

func TestTheDocsShowEveryLimit(t *testing.T) {
	text, err := os.ReadFile(page)
	intro, got, found := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), tableHead)
	if err != nil || !found {
		t.Fatalf("%s has no table: %v", page, err)
	}
	want := table(t)
	if *update {
		if err := os.WriteFile(page, []byte(intro+tableHead+want), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for row := range strings.Lines(want) {
		if !strings.Contains(got, row) {
			t.Errorf("the table lacks %s", row)
		}
	}
	if got != want {
		t.Error("docs/limits.md is out of date: run go test ./internal/limits -update")
	}
}

// table has a heading for each block of constants, and a row for each comment
// in it with the constants that follow.
func table(t *testing.T) string {
	paths, _ := filepath.Glob("*.go")
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	pkg, err := (&types.Config{Importer: importer.ForCompiler(positions, "source", nil)}).Check("limits", positions, files, nil)
	if err != nil {
		t.Fatal(err)
	}
	type row struct {
		names, values []string
		about         string
	}
	var rows []row
	for _, file := range files {
		for _, decl := range file.Decls {
			block, ok := decl.(*ast.GenDecl)
			if !ok || block.Tok != token.CONST {
				continue
			}
			heading, about, _ := strings.Cut(prose(block.Doc), ".")
			rows = append(rows, row{names: []string{"**" + heading + "**"}, about: strings.TrimSpace(about)})
			for _, spec := range block.Specs {
				spec := spec.(*ast.ValueSpec)
				if spec.Doc != nil {
					rows = append(rows, row{about: prose(spec.Doc)})
				}
				for _, id := range spec.Names {
					r := &rows[len(rows)-1]
					r.names = append(r.names, "`"+id.Name+"`")
					r.values = append(r.values, figure(pkg.Scope().Lookup(id.Name).(*types.Const)))
				}
			}
		}
	}
	var b strings.Builder
	for _, r := range rows {
		fmt.Fprintf(&b, "| %s | %s | %s |\n", strings.Join(r.names, "<br>"), strings.Join(r.values, "<br>"), r.about)
	}
	return b.String()
}

func prose(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}

func figure(limit *types.Const) string {
	n, whole := constant.Int64Val(constant.ToInt(limit.Val()))
	if !whole {
		return limit.Val().String()
	}
	if limit.Type().String() == "time.Duration" {
		return time.Duration(n).String()
	}
	unit := ""
	if strings.HasSuffix(limit.Name(), "Bytes") {
		unit = " bytes"
		for _, larger := range []string{" KiB", " MiB", " GiB"} {
			if n%1024 == 0 {
				n, unit = n/1024, larger
			}
		}
	}
	return message.NewPrinter(language.English).Sprint(n) + unit
}
