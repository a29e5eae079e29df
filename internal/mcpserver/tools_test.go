package mcpserver

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/memory"
)

func budget(object string, more ...any) obj {
	arguments := obj{"subject": "Alpha", "predicate": "budget", "object": object}
	for pair := range slices.Chunk(more, 2) {
		arguments[pair[0].(string)] = pair[1]
	}
	return arguments
}

func TestTwoAgentsDisagreeAndSettle(t *testing.T) {
	w := newWorld(t)
	a, b := w.user("a", writer), w.user("b", writer)
	a.between, b.between = func() {}, func() {}
	a.gives("conflicts", nil, `{"conflicts":[]}`)
	ask[obj](a, "why", `{"subject":"Alpha","predicate":"budget"}`)

	first := ask[crdt.Result](a, "assert_fact", budget("100", "confidence", 0.9, "source", "plan.md", "namespace", nil))
	if res := ask[crdt.Result](b, "assert_fact", budget("150", "confidence", 0)); res.Won || res.Current.Source != "plan.md" {
		t.Errorf("the less confident claim got %+v", res)
	}
	open := ask[conflictsOut](a, "conflicts", nil).Conflicts
	if len(open) != 1 || len(open[0].Claims) != 2 {
		t.Fatalf("the conflicts are %+v", open)
	}
	if got := ask[whyOut](b, "why", `{"subject":"Alpha","predicate":"budget"}`); len(got.Claims) != 2 || !strings.Contains(got.Rationale, "confidence") {
		t.Errorf("why gave %+v", got)
	}
	b.fails("update_fact", budget("150", "if_version", first.Version), string(open[0].Version))
	b.fails("update_fact", budget("150", "if_version", ""), "not a version")
	ask[obj](b, "update_fact", budget("150", "if_version", open[0].Version))
	if rows := ask[factsOut](a, "get_facts", `{"subject":"Alpha"}`).Facts; len(rows) != 1 || rows[0].Object != "150" || len(rows[0].Rivals) != 0 {
		t.Errorf("the facts are %+v", rows)
	}
	if events := ask[historyOut](a, "history", nil).Events; len(events) != 3 || events[0].Op != "correct" {
		t.Errorf("the history is %+v", events)
	}
}

func TestAProposalStandsOnceAnotherAgentApproves(t *testing.T) {
	w := newWorld(t)
	w.setRules("shared/decisions", acl.Rules{Governed: new(true)})
	a, lead := w.user("a", writer), w.user("lead", acl.Permissions{Approve: []string{"shared/*"}})
	a.between, lead.between = func() {}, func() {}
	const there = `{"namespace":"shared/decisions"}`

	a.fails("propose", budget("100", "kind", "decision", "source", "minutes"), "not governed")
	ask[obj](a, "propose", budget("100", "kind", "decision", "source", "minutes", "namespace", "shared/decisions"))
	a.gives("get_facts", there, `{"facts":[]}`)
	queue := ask[factsOut](lead, "review", nil).Facts
	if len(queue) != 1 {
		t.Fatalf("the queue is %+v", queue)
	}
	approval := obj{"id": queue[0].ID, "if_version": queue[0].Version}
	a.fails("approve", approval, "denied")
	ask[obj](lead, "approve", approval)
	if rows := ask[factsOut](a, "get_facts", there).Facts; len(rows) != 1 || rows[0].Record.Approver != "lead" {
		t.Errorf("the facts are %+v", rows)
	}
	if events := ask[historyOut](a, "history", there).Events; len(events) != 3 { // with the rule
		t.Errorf("the history is %+v", events)
	}
}

func TestListsOfLongValuesArePaged(t *testing.T) {
	u := newWorld(t).user("a", writer)
	const values = 5
	for i := range values {
		ask[obj](u, "assert_fact", budget(strings.Repeat(strconv.Itoa(i), limits.ToolResultBytes/5)))
	}
	page := ask[historyOut](u, "history", nil)
	seen := len(page.Events)
	if seen == values {
		t.Error("the history was not cut")
	}
	for range values {
		if page.Next != "" {
			page = ask[historyOut](u, "history", obj{"cursor": page.Next})
			seen += len(page.Events)
		}
	}
	if seen != values {
		t.Errorf("%d events in all, want %d", seen, values)
	}
	if got := ask[whyOut](u, "why", `{"subject":"Alpha","predicate":"budget"}`); got.Notice == "" || len(got.Claims)+got.Omitted != values {
		t.Errorf("why gave %d claims and omitted %d", len(got.Claims), got.Omitted)
	}
}

func TestBadArgumentsNameTheCauseAndWriteNothing(t *testing.T) {
	u := newWorld(t).user("a", writer)
	long := strings.Repeat("x", limits.TermBytes+1)
	u.fails("create_entities", nil, "entities")
	u.fails("create_entities", `{"entities":[{"name":"x","observations":[]}]}`, "entityType")
	u.fails("create_entities", `{"entities":[{"name":"x","entityType":"t","observations":null}]}`, "observations")
	u.fails("create_entities", obj{"entities": long}, `want "array"`)
	u.fails("create_entities", `{"entities":[{"name":"fine","entityType":"t","observations":[]},{"name":"`+long+`","entityType":"t","observations":[]}]}`, "limit")
	u.fails("create_entities", `{"entities":[{"name":"\ud83d","entityType":"t","observations":[]}]}`, "surrogate")
	u.fails("assert_fact", budget("1", "certainty", 0.1), "certainty")
	u.fails("assert_fact", budget("1", "confidence", 80), "from 0 to 1")
	u.fails("assert_fact", budget("1", "expires_at", "tomorrow"), "expires_at")
	u.fails("assert_fact", budget("1", "namespace", "elsewhere"), "denied")
	u.fails("approve", `{"id":"7","if_version":"none"}`, "not an operation ID")
	if n := u.written(); n != 0 {
		t.Errorf("%d operations", n)
	}
}

func TestSchemasMeanTheSameInBothDrafts(t *testing.T) {
	u := newWorld(t).user("a", writer)
	shared := []string{"type", "description", "required", "minimum", "maximum"}
	var check func(tool string, schema any, input bool)
	check = func(tool string, schema any, input bool) {
		for keyword, value := range schema.(obj) {
			_, union := value.([]any)
			switch {
			case keyword == "properties":
				for _, property := range value.(obj) {
					check(tool, property, input)
				}
			case keyword == "items", keyword == "additionalProperties" && value != false:
				check(tool, value, input)
			case keyword == "type" && union && input, keyword != "additionalProperties" && !slices.Contains(shared, keyword):
				t.Errorf("%s has %s: %v", tool, keyword, value)
			}
		}
	}
	for _, tool := range must(u.ListTools(t.Context(), nil)).Tools {
		check(tool.Name, tool.InputSchema, true)
		check(tool.Name, tool.OutputSchema, false)
	}
}

func TestStdioOutlivesBadLinesAndAnswersBeforeItEnds(t *testing.T) {
	u := newWorld(t).hire("a", writer)
	lines := []string{
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"n","version":"1"}}}`,
		`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\r",
		``,
		`{"jsonrpc":`,
		strings.Repeat("x", lineBytes),
		`{"jsonrpc":"2.0","id":"two","method":"tools/call","params":{"name":"no_such_tool"}}`,
		`{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"create_entities","arguments":{"entities":[{"name":"x","entityType":"t","observations":[]}]}}}`,
	}
	var out strings.Builder
	if err := Relay(t.Context(), u, strings.NewReader(strings.Join(lines, "\n")), &out); err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(out.String()) {
		var reply struct {
			ID    json.RawMessage
			Error struct{ Code int }
		}
		if err := json.Unmarshal([]byte(line), &reply); err != nil {
			t.Fatal(err)
		}
		got = append(got, string(reply.ID)+" "+strconv.Itoa(reply.Error.Code))
	}
	if slices.Sort(got); !slices.Equal(got, []string{`"two" -32602`, "1 0", "3 0", "null -32600", "null -32700"}) || u.written() != 1 {
		t.Errorf("the replies were %q", got)
	}
}

func TestWhatOneAgentRemembersAnotherRecalls(t *testing.T) {
	w := newWorld(t)
	a, b := w.user("a", writer), w.user("b", writer)
	a.between = func() {}
	shared := ask[memory.Stored](a, "remember", `{"content":"Deploys happen on Tuesdays","importance":0.1}`)
	ask[obj](a, "remember", `{"content":"I dislike deploying","private":true}`)
	a.fails("remember", `{"content":"x","private":true,"namespace":"shared"}`, "private")
	if got := ask[recallOut](b, "recall", `{"query":"when do we deploy?"}`).Memories; len(got) != 1 || got[0].ID != shared.ID {
		t.Errorf("b recalled %+v, want %s", got, shared.ID)
	}
	if got := ask[recallOut](a, "recall", `{"query":"deploy"}`).Memories; len(got) != 2 {
		t.Errorf("a recalled %+v", got)
	}
	b.gives("read_graph", nil, `{"entities":[],"relations":[]}`)

	for range 3 {
		ask[obj](b, "remember", obj{"content": strings.Repeat("long ", limits.ToolResultBytes/12)})
	}
	if got := ask[recallOut](b, "recall", `{"query":"long"}`); len(got.Memories) != 2 || !strings.Contains(got.Notice, "2 of 3") {
		t.Errorf("%d long notes, and %q", len(got.Memories), got.Notice)
	}
}
