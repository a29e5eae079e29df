package mcpserver

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/memgraph"
)

// story uses each of the reference's tools, and makes eleven operations.
func story(u *user) {
	const (
		zoe   = `{"name":"Zoe","entityType":"person","observations":["Rows","Paints"]}`
		acme  = `{"name":"Acme","entityType":"firm","observations":[]}`
		works = `{"from":"Zoe","to":"Acme","relationType":"works_at"}`
		knows = `{"from":"Nobody","to":"Zoe","relationType":"knows"}`
	)
	u.gives("read_graph", nil, `{"entities":[],"relations":[]}`)
	u.gives("create_entities", `{"entities":[`+zoe+`,`+acme+`],"unknown":1}`, `{"entities":[`+zoe+`,`+acme+`]}`)
	u.gives("create_entities", `{"entities":[{"name":"Zoe","entityType":"cat","observations":["Purrs"]}]}`, `{"entities":[]}`)
	u.gives("create_relations", `{"relations":[`+works+`,`+knows+`,`+works+`]}`, `{"relations":[`+works+`,`+knows+`]}`)
	u.gives("create_relations", `{"relations":[`+works+`]}`, `{"relations":[]}`)
	u.gives("open_nodes", `{"names":["Acme","Nobody"]}`, `{"entities":[`+acme+`],"relations":[`+works+`]}`)
	u.gives("search_nodes", `{"query":"AINT"}`, `{"entities":[`+zoe+`],"relations":[`+works+`,`+knows+`]}`)
	u.fails("add_observations", `{"observations":[{"entityName":"Zoe","contents":["Lost"]},{"entityName":"Nobody","contents":[]}]}`, `"Nobody" not found`)
	u.gives("add_observations", `{"observations":[{"entityName":"Zoe","contents":["Rows","Bakes"]}]}`, `{"results":[{"entityName":"Zoe","addedObservations":["Bakes"]}]}`)
	u.gives("delete_observations", `{"deletions":[{"entityName":"Zoe","observations":["Paints","Never"]}]}`, `{"success":true,"message":"Observations deleted successfully"}`)
	u.gives("delete_relations", `{"relations":[`+knows+`]}`, `{"success":true,"message":"Relations deleted successfully"}`)
	u.gives("delete_entities", `{"entityNames":["Acme","Acme"]}`, `{"success":true,"message":"Entities deleted successfully"}`)
	const left = `{"entities":[{"name":"Zoe","entityType":"person","observations":["Rows","Bakes"]}],"relations":[]}`
	u.gives("read_graph", `{}`, left)
	if got := must(u.ReadResource(u.t.Context(), &mcp.ReadResourceParams{URI: graphURI})).Contents[0].Text; got != left {
		u.t.Errorf("the resource is %s", got)
	}
	if n := u.written(); n != 11 {
		u.t.Errorf("%d operations, want 11", n)
	}
}

func TestTheReferencesTools(t *testing.T) { story(newWorld(t).user("a", writer)) }

func TestACallThatIsSentAgainHasOneEffectAndTheSameResult(t *testing.T) {
	u := newWorld(t).user("a", writer)
	u.between = func() {}
	story(u)
}

func TestACallThatIsSentAgainUndoesNothingDoneSince(t *testing.T) {
	w := newWorld(t)
	a, b := w.user("a", writer), w.user("b", writer)
	a.between = func() { b.try("delete_entities", `{"entityNames":["x"]}`) }
	a.create("x")
	b.sees("read_graph", nil, "")

	b.create("y")
	a.between = func() { b.create("y") }
	ask[obj](a, "delete_entities", `{"entityNames":["y"]}`)
	b.sees("read_graph", nil, "y")
}

func TestAChangeLargerThanABatchIsFinishedByItsRetry(t *testing.T) {
	w := newWorld(t)
	u := w.hire("a", writer)
	var notes []string
	for i := range limits.BatchOps + 1 {
		notes = append(notes, strconv.Itoa(i))
	}
	in := &entitiesIn{Entities: []memgraph.Entity{{Name: "big", Type: "t", Observations: notes}}}
	c := call{as: u.agent, namespace: DefaultNamespace, key: "k", graphs: &graphs{open: map[string]*graph{}}}

	if _, err := createEntities(endsOnceWritten{t.Context(), c}, c, in); err == nil || !strings.Contains(err.Error(), "only 1 of the 2") {
		t.Fatalf("the first try gave %v", err)
	}
	for range 2 {
		if out := must(createEntities(t.Context(), c, in)); len(out.Entities) != 1 || len(out.Entities[0].Observations) != len(notes) {
			t.Errorf("a retry reported %d entities", len(out.Entities))
		}
	}
	if n := w.written(); n != len(notes)+1 {
		t.Errorf("%d operations, want %d", n, len(notes)+1)
	}
}

// endsOnceWritten stops a call after its first batch.
type endsOnceWritten struct {
	context.Context
	call call
}

func (ctx endsOnceWritten) Err() error {
	if deltas, _, _ := ctx.call.earlier(ctx.Context); len(deltas) > 0 {
		return context.Canceled
	}
	return nil
}

func TestOneOfManyCallsCreatesAName(t *testing.T) {
	w := newWorld(t)
	var group sync.WaitGroup
	var created atomic.Int64
	for _, u := range []*user{w.user("a", writer), w.user("b", writer)} {
		for range 20 {
			group.Go(func() {
				if textOf(u.try("create_entities", `{"entities":[{"name":"x","entityType":"t","observations":[]}]}`), 0) != "[]" {
					created.Add(1)
				}
			})
		}
	}
	if group.Wait(); created.Load() != 1 || w.written() != 1 {
		t.Errorf("%d calls created it, in %d operations", created.Load(), w.written())
	}
}

func TestTheGraphFollowsItsNamespace(t *testing.T) {
	w := newWorld(t)
	ctx, u := t.Context(), w.user("a", writer)
	u.create("erased", "kept")
	u.sees("search_nodes", `{"query":"erased"}`, "erased")

	must(w.admin.Erase(ctx, DefaultNamespace, "erased", ""))
	u.sees("search_nodes", `{"query":"erased"}`, "")

	brief := crdt.Fact{Subject: "brief", Predicate: memgraph.ObservationPredicate, Object: "soon gone", ExpiresAt: time.Now().Add(time.Hour)}
	must(w.admin.Add(ctx, DefaultNamespace, brief))
	u.sees("read_graph", nil, "kept brief")
	w.ahead.Store(int64(2 * time.Hour))
	u.sees("read_graph", nil, "kept")

	// A written fact is a relation, and goes without the added ones beside it.
	must(w.admin.Write(ctx, DefaultNamespace, crdt.Fact{Subject: "kept", Predicate: "p", Object: "written"}))
	must(w.admin.Add(ctx, DefaultNamespace, crdt.Fact{Subject: "kept", Predicate: "p", Object: "added"}))
	ask[obj](u, "delete_relations", `{"relations":[{"from":"kept","to":"written","relationType":"p"}]}`)
	if got := ask[graphOut](u, "read_graph", nil).Relations; len(got) != 1 || got[0].To != "added" {
		t.Errorf("the relations are %v", got)
	}

	w.setRules(DefaultNamespace, acl.Rules{AuditReads: new(true)})
	u.fails("read_graph", nil, "audited")
	u.fails("read_graph", nil, "audited")
	w.setRules(DefaultNamespace, acl.Rules{AuditReads: new(false)})
	u.sees("read_graph", nil, "kept")
}

func TestTheSharedIndexKeepsEachAgentsRights(t *testing.T) {
	w := newWorld(t)
	w.user("a", writer).create("secret")
	reader, outsider := w.user("reader", acl.Permissions{Read: []string{"shared"}}), w.user("outsider", acl.Permissions{Write: []string{"other"}})
	reader.sees("read_graph", nil, "secret")
	reader.fails("delete_entities", `{"entityNames":["secret"]}`, "denied")
	outsider.fails("read_graph", nil, "denied")
	outsider.fails("search_nodes", `{"query":"secret"}`, "denied")
	outsider.fails("create_entities", `{"entities":[]}`, "denied")
	if _, err := outsider.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: graphURI}); err == nil {
		t.Error("an outsider read the resource")
	}
}

func TestSearchAddsRankedMatchesAfterTheExactOnes(t *testing.T) {
	u := newWorld(t).user("a", writer)
	u.create("budgets_approved", "unrelated", "approve the budget")
	u.sees("search_nodes", `{"query":"approve the budget"}`, "approve the budget budgets_approved")
	u.sees("search_nodes", `{"query":""}`, "budgets_approved unrelated approve the budget")
	u.sees("search_nodes", obj{"query": strings.Repeat("x", limits.QueryBytes+1)}, "")
}

func TestALargeResultIsCutWithANotice(t *testing.T) {
	u := newWorld(t).user("a", writer)
	var names []string
	for i := range 100 {
		names = append(names, fmt.Sprintf("%01000d", i))
	}
	u.create(names...)
	first := ask[graphOut](u, "read_graph", nil)
	if notice := textOf(u.try("read_graph", nil), 1); notice != first.Notice || !strings.Contains(notice, first.Next) {
		t.Errorf("the notice is %q", notice)
	}
	u.sees("read_graph", obj{"cursor": first.Next}, strings.Join(names[len(first.Entities):], " "))
	u.fails("read_graph", `{"cursor":"nonsense"}`, "cursor")
}
