package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// wantObjects checks the current values in the namespace facts.
func (s *shell) wantObjects(want string) {
	s.t.Helper()
	var got []string
	for _, f := range printed[peer.FactPage](s, "get", "facts").Facts {
		got = append(got, f.Object)
	}
	if strings.Join(got, " ") != want {
		s.t.Errorf("objects = %.80q, want %.80q", got, want)
	}
}

func TestFactCommands(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *shell) {
		s.ok("agent", "add", "research", "--write", "facts/*")
		s.ok("put", "facts", "Alpha", "budget", "150", "--confidence", "0.9")
		holds(t, s.ok("put", "facts", "Alpha", "budget", "100", "--confidence", "0", "--as", "research"), "keep_existing", "150 (admin, 0.9)")
		holds(t, s.ok("get", "facts", "Alpha", "budget"), "Alpha    budget     150", "lost: ", `"100" from research (confidence 0)`)
		s.fails(`no write right on "entities"`, "put", "entities", "a", "b", "c", "--as", "research")
		s.fails("peerd agent list", "get", "facts", "--as", "nobody")

		version := string(printed[crdt.Result](s, "retract", "facts", "Alpha", "budget").Version)
		s.wantObjects("100")
		s.fails(version, "put", "facts", "Alpha", "budget", "120", "--if-version", "none")
		s.ok("put", "facts", "Alpha", "budget", "--if-version", version, "--", "-120")
		s.wantObjects("-120")
		s.ok("delete", "facts", "Alpha", "budget", "--as", "research")

		s.ok("add", "facts", "Alice", "works_on", "API")
		s.ok("add", "facts", "Alice", "works_on", "docs")
		s.wantObjects("API docs")
		s.ok("remove", "facts", "Alice", "works_on", "API")
		s.wantObjects("docs")
	})
}

func TestProvenanceFlagsAndFiles(t *testing.T) {
	s := newShell(t)
	cause := printed[crdt.Result](s, "put", "other", "a", "b", "c").ID
	s.stdin = strings.Repeat("x", limits.ObjectBytes)
	c := printed[crdt.Result](s, "put", "facts", "a", "b", "--file", "-", "--kind", "k", "--source", "s", "--revision", "r", "--task", "t",
		"--reason", "y", "--observed-at", "2020-01-02", "--expires-at", "2999-01-02T03:04:05Z", "--derived-from", cause.String(), "--metadata", `{"n":1}`).Current
	got := fmt.Sprintln(c.Kind, c.Source, c.Revision, c.Task, c.Reason, c.ObservedAt.Year(), c.ExpiresAt.Year(), c.DerivedFrom, string(c.Metadata))
	holds(t, got, "k s r t y 2020 2999 ["+cause.String()+`] {"n":1}`)
	s.wantObjects(s.stdin)
}

func TestBadInputNamesTheFieldAndWritesNothing(t *testing.T) {
	refuseAll := func(s *shell) {
		s.stdin = strings.Repeat("x", limits.ObjectBytes+1)
		for says, args := range map[string][]string{
			"subject is empty":           {"put", "facts", " ", "p", "o"},
			`holds ".."`:                 {"put", "facts/../x", "s", "p", "o"},
			"empty segment":              {"add", "facts//x", "s", "p", "o"},
			"object is not valid UTF-8":  {"put", "facts", "s", "p", "\xff"},
			"source is not valid UTF-8":  {"put", "facts", "s", "p", "o", "--source", "\xff"},
			"name is not valid UTF-8":    {"agent", "add", "\xff"},
			"confidence is NaN":          {"put", "facts", "s", "p", "o", "--confidence", "NaN"},
			"confidence is 1.5":          {"put", "facts", "s", "p", "o", "--confidence", "1.5"},
			`"80%" for "--confidence"`:   {"put", "facts", "s", "p", "o", "--confidence", "80%"},
			"subject has 4097 bytes":     {"put", "facts", s.stdin[:limits.TermBytes+1], "p", "o"},
			"object has 1048577 bytes":   {"put", "facts", "s", "p", "--file", "-"},
			"is not a version":           {"put", "facts", "s", "p", "o", "--if-version", ""},
			"metadata is not a JSON":     {"put", "facts", "s", "p", "o", "--metadata", "{"},
			"replicas is -1":             {"put", "facts", "s", "p", "o", "--replicas", "-1"},
			"--as is empty":              {"put", "facts", "s", "p", "o", "--as", ""},
			"--dir is empty":             {"put", "facts", "s", "p", "o", "--dir", ""},
			"put -- before":              {"put", "facts", "s", "p", "-5"},
			"SUBJECT PREDICATE OBJECT":   {"put", "facts", "s", "p", "two", "words"},
			`write "a//b" has an empty`:  {"agent", "add", "x", "--write", "a//b"},
			"did you mean status":        {"stats"},
			"see `peerd agent --help`":   {"agent", "nonsense"},
			"unknown flag: --confidence": {"delete", "facts", "s", "p", "--confidence", "1"},
		} {
			s.fails(says, args...)
		}
	}
	s := newShell(t)
	refuseAll(s)
	s.wantNoDirectory()

	s.daemon()
	before := printed[peer.Status](s, "status").Digest
	refuseAll(s)
	s.fails("subject is not valid UTF-8", "get", "facts", "\xff")
	s.fails("name is malformed: invalid UTF-8", "invite", "\xff")
	s.fails("limit", "get", "facts", "--limit", "1001")
	s.fails("Too Large", "get", "facts", s.stdin[:limits.HeaderBytes+8<<10])
	holds(t, s.ok("status"), before)
}

func (s *shell) wantNoDirectory() {
	s.t.Helper()
	if _, err := os.Stat(s.dir); !errors.Is(err, fs.ErrNotExist) {
		s.t.Errorf("the directory was made: %v", err)
	}
}

func TestOnlyCreatingCommandsFoundANetwork(t *testing.T) {
	s := newShell(t)
	for _, line := range []string{
		"get facts", "status", "watch", "agent list", "agent token x", "token list", "invite x",
		"delete facts s p", "retract facts s p", "remove facts s p o", "put facts s p o --as x",
	} {
		s.fails("peerd run", strings.Fields(line)...)
	}
	s.fails("no daemon is running", "put", "facts", "s", "p", "o", "--replicas", "1")
	s.wantNoDirectory()
	_, stderr, _ := s.run("put", "facts", "s", "p", "o")
	holds(t, stderr, "founded a new network in "+s.dir)

	s = newShell(t)
	s.fails("a ticket starts with", "run", "--join", "")
	s.fails("there is no peer", "put", "facts", "s", "p", "o")
}

func TestTextCannotDriveTheTerminal(t *testing.T) {
	const text = "a\x1b[2J\r\n\u009b\u202e\x7f\u00e9"
	s := newShell(t)
	watch := func() string { return s.start("watch", "--cursor", "start").until("write") }
	_, refusal, _ := s.run("status", "--dir", s.dir+text)
	for _, out := range []string{refusal, s.ok("put", "facts", text, "p", text), s.ok("get", "facts"), watch()} {
		holds(t, out, `\u009b\u202e\x7f`+"\u00e9", `a\x1b[2J\r`)
	}
	if out := s.ok("get", "facts", "--json"); strings.ContainsFunc(strings.TrimSpace(out), unsafe) {
		t.Errorf("JSON holds a control character: %q", out)
	}
	s.wantObjects(text)
}

func TestJSONIsWhatHTTPReturns(t *testing.T) {
	s := newShell(t)
	s.daemon()
	s.ok("put", "facts", "s", "p", "<o> & \u00e9")
	endpoint := must(httpapi.ReadEndpoint(s.dir))
	for line, path := range map[string]string{"get facts": "/api/facts?namespace=facts", "get none": "/api/facts?namespace=none", "status": "/api/status", "agent list": "/api/agents"} {
		req := must(http.NewRequest(http.MethodGet, endpoint.URL+path, nil))
		req.Header.Set("Authorization", "Bearer "+endpoint.Token)
		res := must(http.DefaultClient.Do(req))
		want := string(must(io.ReadAll(res.Body)))
		res.Body.Close()
		if got := s.ok(strings.Fields(line + " --json")...); got != want {
			t.Errorf("%s printed %s, want %s", line, got, want)
		}
	}
}

func TestGetJoinsPages(t *testing.T) {
	s := newShell(t)
	p := must(peer.Open(t.Context(), s.dir, peer.Offline()))
	ops := make([]crdt.Op, 2*limits.PageItems+1)
	for i := range ops {
		ops[i] = crdt.Add(crdt.Fact{Subject: "s", Predicate: "p", Object: strconv.Itoa(i)})
	}
	must(must(p.Agent("")).Batch(t.Context(), "facts", ops...))
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}
	all := printed[peer.FactPage](s, "get", "facts")
	first := printed[peer.FactPage](s, "get", "facts", "--limit", "2")
	rest := printed[peer.FactPage](s, "get", "facts", "--cursor", first.Next)
	if len(all.Facts) != len(ops) || all.Next != "" || len(first.Facts) != 2 || rest.Facts[0].ID != all.Facts[2].ID {
		t.Errorf("got %d facts, then pages of %d and %d", len(all.Facts), len(first.Facts), len(rest.Facts))
	}
	_, stderr, _ := s.run("get", "facts", "--limit", "2")
	holds(t, stderr, "--cursor "+first.Next)
}
