package factfile_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/factfile"
	"github.com/factmesh/factmesh/internal/limits"
)

func read(content string) (records []factfile.Record, _ error) {
	file := factfile.File{Content: strings.NewReader(content)}
	err := file.Read(func(r factfile.Record) error {
		records = append(records, r)
		return nil
	})
	return records, err
}

func spell(records []factfile.Record) string {
	var facts []string
	for _, r := range records {
		fact := r.Subject + "|" + r.Predicate + "|" + r.Object
		if r.Confidence != nil {
			fact += fmt.Sprint("|", *r.Confidence)
		}
		facts = append(facts, fact+string(r.Metadata))
	}
	return strings.Join(facts, " ")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const (
		clean = "subject,predicate,object,confidence\nAlpha,budget,\"$100,000\",0.8\nZoë,leads,Alpha,\n"
		want  = "Alpha|budget|$100,000|0.8 Zoë|leads|Alpha"
	)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"clean":              clean,
		"byte-order mark":    "\ufeff" + clean,
		"UTF-16":             wide,
		"CRLF":               strings.ReplaceAll(clean, "\n", "\r\n"),
		"title":              "Budgets, by project\n,,,\n" + clean,
		"a title of three":   "Budgets,2030,draft\n" + clean,
		"empty rows":         strings.ReplaceAll(clean, "\n", "\n\n , ,\n"),
		"semicolons":         "sep=;\nsubject;predicate;object;confidence\nAlpha;budget;$100,000;0,8\nZoë;leads;Alpha;",
		"other order":        "Confidence, OBJECT ,Subject,Predicate\n80%, \"$100,000\", Alpha, budget\n,Alpha,Zoë,leads",
		"aliases":            "head\trelation\ttail\tconf\nAlpha\tbudget\t$100,000\t80 %\nZoë\tleads\tAlpha",
		"row numbers":        ",subject,predicate,object,confidence\n0,Alpha,budget,\"$100,000\",.8\n1,Zoë,leads,Alpha,",
		"header twice":       strings.Replace(clean, "Zoë", "subject,predicate,object,confidence\nZoë", 1),
		"no header":          clean[strings.Index(clean, "\n")+1:],
		"no header, tabs":    "# budgets\nAlpha\tbudget\t$100,000\t8E-01\nZoë\tleads\tAlpha\t\n",
		"no header, commas":  "Alpha;budget;$100,000;0,8\nZoë;leads;Alpha\n",
		"JSON":               `[{"subject":"Alpha","predicate":"budget","object":"$100,000","confidence":0.8}, ["Zoë","leads","Alpha"]]`,
		"JSON Lines":         "\ufeff" + `["Alpha","budget","$100,000","80%"]` + "\r\n\r\n" + `{"Subject":"Zo\u00eb","predicate":"leads","object":"Alpha","confidence":null}`,
		"a reply of the API": `{"facts":[["Alpha","budget","$100,000",0.8],["Zoë","leads","Alpha"]],"next":""}`,
	} {
		if records, err := read(content); err != nil || spell(records) != want {
			t.Errorf("%s: got %q, %v", name, spell(records), err)
		}
	}
}

func TestWhatIsUnusualIsKept(t *testing.T) {
	for content, want := range map[string]string{
		"disk\tsize\t5\" wide\nalbum\ttitle\t\"Low\" remastered\n":   `disk|size|5" wide album|title|"Low" remastered`,
		"a\tb\t\"two\nlines\"\n":                                     "a|b|two\nlines",
		"subject,predicate,object,id,value\na,b,c,7,x\n":             `a|b|c{"id":"7","value":"x"}`,
		`{"subject":"a","predicate":"b","object":1.50,"tags":["x"]}`: `a|b|1.50{"tags":["x"]}`,
		"a,b,c,0\nentity,attribute,value\n":                          "a|b|c|0 entity|attribute|value",
	} {
		if records, err := read(content); err != nil || spell(records) != want {
			t.Errorf("%q: got %q, %v", content, spell(records), err)
		}
	}
}

func TestABadRowIsNamed(t *testing.T) {
	const header = "subject,predicate,object,confidence,observed_at\n"
	for content, want := range map[string]string{
		"a,b,c\nAlpha,budget,$100,000\n":                    `line 2: confidence is "000"`,
		header + "\na,b,c,80\n":                             "line 3: confidence is \"80\", and must be from 0 to 1",
		header + "a,b,c,NaN\n":                              `line 2: confidence is "NaN"`,
		header + "a,b,c,1,01/02/2030\n":                     "line 2: observed_at is \"01/02/2030\", and must be written year first",
		header + "a,,c\n":                                   "line 2: predicate is missing",
		header + "a,b,\"c\nd,e,f\n":                         "line 2: extraneous or missing",
		header + "a,b,caf\xe9\n":                            "line 2: it is not UTF-8",
		"subject,predicate,object\na,b,c,d\n":               "line 2: it has 4 cells, and the header 3",
		"subject,predicate,object,Object\n":                 `line 1: the column "Object" repeats`,
		"subject,predicate,target\na,b,c\n":                 "line 1: it looks like a header",
		"a,b,c\nd,e\n":                                      "line 2: it has 2 cells",
		"a;b;c,d,e\n":                                       "pass --delimiter",
		"a,b,c\rd,e,f\r":                                    "CR alone",
		"[\n[\"a\",\"b\",\"c\"],\n\n{\"a\" 1}]":             "line 4: it is not valid JSON",
		"[[\"a\",\"b\",\"c\"],\n":                           "it is not valid JSON",
		"{\"subject\":\"a\",\n\"object\":[1]}":              "line 1: object must be text",
		strings.Repeat("[", 100_000):                        "line 1: it is not valid JSON",
		`a,b,"` + strings.Repeat("x", 2*limits.RecordBytes): "runs past 8 MiB",
	} {
		if _, err := read(content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", content, err, want)
		}
	}
}

func write(t *testing.T, format string, claims ...crdt.Claim) string {
	var out bytes.Buffer
	w, err := factfile.NewWriter(&out, format)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range claims {
		if err := w.Write(&c); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEveryFormatRoundTrips(t *testing.T) {
	provenance := crdt.Provenance{
		Conversation: "c", Kind: "finding", Source: "@plan", Revision: "-3", Task: "t", Reason: "a; =b", DerivedFrom: []crdt.ID{{Index: 1}, {Index: 2}},
		ObservedAt: time.Unix(1e9, 5).UTC(), ExpiresAt: time.Unix(2e9, 0).UTC(), Metadata: json.RawMessage(`{"n":12345678901234567890,"<":"&"}`),
	}
	for field, value := range reflect.ValueOf(provenance).Fields() {
		if value.IsZero() {
			t.Errorf("the test leaves out %s, which a file may then lose", field.Name)
		}
	}
	for _, format := range []string{factfile.CSV, factfile.TSV, factfile.JSON, factfile.JSONLines} {
		for _, object := range []string{"=1+1", "'=1+1", "''@x", "'plain", "a\t\"b\"\n-c", "+cmd|x", "日本語"} {
			claim := crdt.Claim{Namespace: "n/a", Subject: "#s", Predicate: "p", Object: object, Confidence: 0.123456789, Provenance: provenance}
			want := factfile.Record{
				Namespace: "n/a", Many: new(false),
				Subject: "#s", Predicate: "p", Object: object, Confidence: &claim.Confidence, Provenance: provenance,
			}
			records, err := read(write(t, format, claim, claim))
			if err != nil || len(records) != 2 {
				t.Fatalf("%s %q: got %+v, %v", format, object, records, err)
			}
			if records[1].Line = 0; !reflect.DeepEqual(records[1], want) {
				t.Errorf("%s: got %+v, want %+v", format, records[1], want)
			}
		}
	}
}

func TestNoCellRunsAsAFormula(t *testing.T) {
	for object, want := range map[string]string{
		"=1+1": ",'=1+1,", "@SUM(A1)": ",'@SUM(A1),", "\t-2+3": ",'\t-2+3,", "a;=B1": ",a;'=B1,", "-5.5": ",-5.5,", "a-b": ",a-b,",
	} {
		if got := write(t, factfile.CSV, crdt.Claim{Subject: "s", Predicate: "p", Object: object}); !strings.Contains(got, want) {
			t.Errorf("%q is written as %q", object, got)
		}
	}
}

func TestAMemoryFileKeepsRepeatedNamesAndDanglingRelations(t *testing.T) {
	const (
		entity   = `{"type":"entity","name":"Go","entityType":"language","observations":["is typed"]}` + "\n"
		repeat   = `{"type":"entity","name":"Go","entityType":"game","observations":["has stones"]}` + "\n"
		relation = `{"type":"relation","from":"Go","to":"nowhere","relationType":"runs on"}` + "\n"
	)
	records, err := read(entity + repeat + relation)
	want := "Go|observation|is typed Go|entityType|language Go|observation|has stones Go|entityType|game Go|runs on|nowhere"
	if err != nil || spell(records) != want || *records[1].Many || !*records[3].Many {
		t.Fatalf("got %q, %v", spell(records), err)
	}
	var claims []crdt.Claim
	for _, i := range []int{1, 0, 4} {
		claims = append(claims, crdt.Claim{Subject: "Go", Predicate: records[i].Predicate, Object: records[i].Object, Many: *records[i].Many})
	}
	if got := write(t, factfile.Memory, claims...); got != entity+relation {
		t.Errorf("got %s", got)
	}
	if _, err := read(entity + `{"type":"entity","entityType":"x"}`); err == nil || !strings.Contains(err.Error(), "line 2: name is missing") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("subject;predicate;object;x\na;b;c;d")
	f.Add(`{"facts":[{"subject":"a","predicate":"b","object":"c","metadata":{},"x":1}]}`)
	f.Fuzz(func(t *testing.T, content string) {
		records, _ := read(content)
		for _, r := range records {
			if r.Subject == "" || r.Line < 1 || r.Confidence != nil && !(*r.Confidence <= 1) || r.Metadata != nil && !json.Valid(r.Metadata) {
				t.Errorf("got %+v", r)
			}
		}
	})
}
