package dashboard_test

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/dashboard"
	"github.com/factmesh/factmesh/peer"
	"github.com/factmesh/factmesh/serve"
)

var (
	chromium    = flag.String("chromium", "", "also test the page in this `browser`")
	screenshots = flag.String("screenshots", "", "with -chromium, save pictures in this `folder`")
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// site is a peer being served, with an admin and an agent that may read "project".
type site struct {
	*peer.Peer
	admin, research *peer.Agent
	url             string
}

func newSite(t *testing.T) *site {
	s := &site{Peer: must(peer.Open(t.Context(), t.TempDir(), peer.Name("lead")))}
	t.Cleanup(func() { s.Close() })
	server := must(serve.Start(t.Context(), s.Peer, serve.Config{}))
	t.Cleanup(func() { server.Close() })
	s.url, s.admin = server.URL(), must(s.Agent(""))
	s.research = must(s.Register(t.Context(), "research", acl.Permissions{Write: []string{"project"}, Propose: []string{"decisions"}}))
	return s
}

func fact(subject, predicate, object string, confidence float64, source string) crdt.Fact {
	return crdt.Fact{Subject: subject, Predicate: predicate, Object: object, Confidence: &confidence, Source: source}
}

func TestViewingAsAnotherAgentOnlyNarrows(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	must(s.admin.Write(ctx, "salaries", fact("s", "p", "o", 1, "")))
	must(s.research.Write(ctx, "project", fact("s", "p", "o", 1, "")))
	for _, tc := range []struct {
		agent, viewAs, request string
		status                 int
		has, lacks             string
	}{
		{"lead", "", "GET /api/activity", 200, `"agent":"lead"`, `"operations":2`},
		{"lead", "research", "GET /api/activity", 200, `"agent":"research"`, "lead"},
		{"lead", "research", "GET /api/namespaces", 200, "project", "salaries"},
		{"lead", "research", "GET /api/facts?namespace=salaries", 403, "denied", "facts"},
		{"lead", "research", "GET /api/tokens", 403, "denied", "local"},
		{"lead", "research", "POST /api/agents/export", 403, "GET only", "key"},
		{"research", "lead", "GET /api/namespaces", 403, "denied", "salaries"},
		{"research", "", "GET /ui/", 200, "app.js", "fm_"},
	} {
		method, path, _ := strings.Cut(tc.request, " ")
		req := must(http.NewRequestWithContext(ctx, method, s.url+path, nil))
		req.Header.Set("Authorization", "Bearer "+must(peer.LocalToken(s.Dir(), tc.agent)))
		req.Header.Set("Factmesh-View-As", tc.viewAs)
		res := must(http.DefaultClient.Do(req))
		body := string(must(io.ReadAll(res.Body)))
		if res.Body.Close(); res.StatusCode != tc.status || !strings.Contains(body, tc.has) || strings.Contains(body, tc.lacks) {
			t.Errorf("%+v: got %s, %s", tc, res.Status, body)
		}
	}
}

func TestInABrowser(t *testing.T) {
	if *chromium == "" {
		t.Skip("it needs -chromium")
	}
	s, ctx, b := newSite(t), t.Context(), startBrowser(t)
	b.visit(s.url + dashboard.Path)
	b.sees("peerd ui")
	b.visit(dashboard.Link(s.url, must(s.admin.NewToken(ctx, "", peer.TokenOptions{}))))
	b.sees("Signed in as lead", "peerd put", "peerd invite")
	b.until(`!location.href.includes("fm_")`)
	b.shoot("empty")

	other := must(peer.Open(ctx, t.TempDir(), peer.Join(must(s.Invite(ctx, "writer", acl.Permissions{Roles: []string{"writer"}})))))
	defer other.Close()
	writer := must(other.Agent(""))
	for line := range strings.SplitSeq("Project_Alpha uses Postgres;Project_Alpha uses Go;Project_Alpha depends_on Billing_API;Billing_API uses Go;"+
		"Billing_API owned_by Payments;Project_Beta depends_on Billing_API;Project_Beta uses Python;Project_Beta depends_on Search_API;"+
		"Search_API owned_by Platform;Payments part_of Engineering;Platform part_of Engineering", ";") {
		words := strings.Fields(line)
		must(s.research.Add(ctx, "project", fact(words[0], words[1], words[2], 0.9, "")))
	}
	must(s.research.Write(ctx, "project", fact("Project_Alpha", "has_budget", "$100,000", 0.8, "plan.pdf")))
	must(writer.Write(ctx, "project", fact("Project_Alpha", "has_budget", "$150,000", 0.9, "board minutes")))
	must(s.research.Write(ctx, "project", fact("Project_Beta", "ships_in", "March", 0.7, "roadmap")))
	must(writer.Write(ctx, "project", fact("Project_Beta", "ships_in", "May", 0.6, "stand-up notes")))
	must(s.admin.Write(ctx, "project", fact("Project_Beta", "ships_in", "April", 0.7, "")))
	must(s.admin.Write(ctx, "salaries", fact("band 3", "pays", "90,000", 1, "")))
	b.sees("in step", "salaries", "under 1 s")
	b.shoot("overview")

	b.click("Conflicts")
	b.sees("because its confidence is higher", "$100,000", "stand-up notes")
	b.shoot("conflicts")
	b.until(`($(".row input").value = "$120,000") && ($(".row button").click(), true)`) // at once, before a refresh
	b.until(`!shows("has_budget")`)
	b.click("Keep this")
	b.sees("No conflicts are open")

	b.click("Facts")
	b.sees("$120,000", "April")
	b.shoot("facts")
	b.enter("#search", "alpha budgets")
	b.until(`location.hash.includes("budgets") && $("tbody tr")?.innerText.includes("$120,000")`)
	b.click("Graph")
	b.until(`document.querySelectorAll(".graph circle").length === 12`)
	b.shoot("graph")
	b.enter("#search", "Engineering")
	b.until(`$(".focus") && document.querySelectorAll(".graph circle").length === 5`)

	b.click("Timeline")
	b.sees("superseded", "project now")
	b.enter("#search", "Project_Alpha")
	b.until(`$("#slider")?.max === "6"`)
	b.enter("#slider", "3")
	b.until(`shows("as it was") && $("section:last-child").innerText.includes("$100,000")`)
	b.shoot("timeline")

	check(s.admin.SetRules(ctx, "decisions", "", acl.Rules{Governed: new(true)}))
	must(s.research.Write(ctx, "decisions", fact("Project_Alpha", "database", "Postgres 17", 1, "ADR-7")))
	b.visit(s.url + dashboard.Path + "#review")
	b.sees("proposed", "ADR-7")
	b.shoot("review")
	b.click("Approve")
	b.sees("Nothing awaits review")

	const markup = "<img src=x onerror=\"window.ran=1\">\x1b[31m\u202e"
	b.visit(s.url + dashboard.Path + "#facts?ns=project")
	b.sees("Postgres")
	must(writer.Write(ctx, "project", fact(markup, markup, markup, 1, markup)))
	for _, tab := range []string{"Facts", "Timeline"} {
		b.click(tab)
		b.until(`$("[aria-current]").textContent === ` + quote(tab))
		b.sees(`<img src=x onerror="window.ran=1">\u001b[31m\u202e`)
		b.until(`!window.ran && !$("main img")`)
	}

	b.click("Overview")
	b.sees("salaries")
	b.enter("#view-as", s.research.Key().String())
	b.until(`shows("decisions") && !shows("salaries")`)
	b.enter("#view-as", "")

	ops := make([]crdt.Op, 10_000)
	for batch := range 10 {
		for i := range ops {
			ops[i] = crdt.Write(fact(fmt.Sprintf("item%d", batch*len(ops)+i), "in", fmt.Sprint("box", i%100), 1, ""))
		}
		must(s.admin.Batch(ctx, "stock", ops...))
	}
	b.sees("100,000")
	b.visit(s.url + dashboard.Path + "#facts?ns=stock")
	b.click("Next page")
	b.until(`shows("First page") && document.querySelectorAll("tbody tr").length === 50`)
	b.enter("#search", "item77777")
	b.sees("box77")
	b.click("Graph")
	b.sees("These are the first 60")
	b.click("Timeline")
	b.sees("item99999")
}
