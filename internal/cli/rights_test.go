package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

// Who may make an operation, by the names of the agents in the table.
const (
	readers   = "read propose append write approve admin"
	appenders = "append write admin"
	writers   = "write admin"
	proposers = "propose write admin"
	approvers = "approve admin"
	admins    = "admin"
)

// target is what one operation is aimed at: a namespace with the slot "s p", whose
// one claim is id, and an agent that wrote it. In requests they are NS, ID and WHO.
type target struct {
	context.Context
	as      *peer.Agent
	ns, who string
	id      crdt.ID
	version crdt.Version
}

func only(err error) (any, error) { return nil, err }

var (
	claim   = crdt.Fact{Subject: "s", Predicate: "p", Object: "o"}
	reading = acl.Permissions{Read: []string{"x"}}
)

// operations has each one in Go, HTTP, the command line and MCP, where it exists.
var operations = []struct {
	may            string
	governed       bool
	call           func(target) (any, error)
	http, cli, mcp string
}{
	{may: readers, call: func(t target) (any, error) { return t.as.Get(t, t.ns, "", "") },
		http: "GET /api/facts?namespace=NS", cli: "get NS", mcp: `get_facts {"namespace":"NS"}`},
	{may: readers, call: func(t target) (any, error) { return t.as.Search(t, peer.SearchQuery{Namespace: t.ns, Text: "s"}) },
		mcp: `search_nodes {"query":"s"}`},
	{may: readers, call: func(t target) (any, error) { return t.as.Knowledge(t, "s", peer.Scope{Namespace: t.ns}) }, mcp: `read_graph {}`},
	{may: readers, call: func(t target) (any, error) { return t.as.Events(t, peer.EventQuery{Namespace: t.ns}) },
		http: "GET /api/events?namespace=NS", cli: "events NS", mcp: `history {"namespace":"NS"}`},
	{may: readers, call: func(t target) (any, error) { return t.as.Conflicts(t, peer.ConflictQuery{Namespace: t.ns}) },
		http: "GET /api/conflicts?namespace=NS", cli: "conflicts NS", mcp: `conflicts {"namespace":"NS"}`},
	{may: readers, call: func(t target) (any, error) { return t.as.Why(t, t.ns, "s", "p") },
		http: "GET /api/why?namespace=NS&subject=s&predicate=p", cli: "why NS s p", mcp: `why {"namespace":"NS","subject":"s","predicate":"p"}`},
	{may: readers, call: func(t target) (any, error) { return t.as.ReplayTo(peer.Moment{Event: t.id}).Get(t, t.ns, "", "") },
		http: "GET /api/facts?namespace=NS&at=2100-01-01T00:00:00Z", cli: "replay NS --at ID"},
	{may: readers, call: func(t target) (any, error) { return t.as.Watch(t, t.ns, peer.FromStart) }, http: "GET /api/watch?namespace=NS"},
	{may: readers, call: func(t target) (any, error) { return t.as.Refusals(t, t.ns) }, http: "GET /api/refusals?namespace=NS", cli: "refusals NS"},
	{may: readers, call: func(t target) (any, error) { return t.as.Holders(t, t.ns) }, http: "GET /api/access?namespace=NS", cli: "access NS"},
	{may: readers, cli: "export --namespace NS"},

	{may: appenders, call: func(t target) (any, error) { return t.as.Add(t, t.ns, claim) },
		http: `POST /api/facts {"namespace":"NS",SLOT,"object":"o","many":true}`, cli: "add NS s p o"},
	{may: writers, call: func(t target) (any, error) { return t.as.Write(t, t.ns, claim) },
		http: `POST /api/facts {"namespace":"NS",SLOT,"object":"o"}`, cli: "put NS s p o", mcp: `assert_fact {"namespace":"NS",SLOT,"object":"o"}`},
	{may: writers, call: func(t target) (any, error) { return t.as.CheckConflict(t, t.ns, claim) },
		http: `POST /api/facts/check {"namespace":"NS",SLOT,"object":"o"}`},
	{may: writers, call: func(t target) (any, error) { return t.as.Remove(t, t.ns, "s", "p", "o") },
		http: `POST /api/facts/remove {"namespace":"NS",SLOT,"object":"o"}`, cli: "remove NS s p o"},
	{may: writers, call: func(t target) (any, error) { return t.as.Retract(t, t.ns, "s", "p") },
		http: `POST /api/facts/retract {"namespace":"NS",SLOT}`, cli: "retract NS s p"},
	{may: writers, call: func(t target) (any, error) { return t.as.Delete(t, t.ns, "s", "p") },
		http: `POST /api/facts/delete {"namespace":"NS",SLOT}`, cli: "delete NS s p"},
	{may: writers, call: func(t target) (any, error) { return t.as.Resolve(t, t.ns, "s", "p", crdt.Choice{Value: "o"}) },
		http: `POST /api/conflicts/resolve {"namespace":"NS",SLOT,"value":"o"}`, cli: "resolve NS s p o"},

	{may: proposers, governed: true, call: func(t target) (any, error) { return t.as.Write(t, t.ns, claim) },
		http: `POST /api/facts {"namespace":"NS",SLOT,"object":"o"}`, cli: "put NS s p o", mcp: `assert_fact {"namespace":"NS",SLOT,"object":"o"}`},
	{may: approvers, governed: true, call: func(t target) (any, error) { return t.as.Approve(t, t.id, crdt.Approval{}) },
		http: `POST /api/records/approve {"id":"ID"}`, cli: "approve ID", mcp: `approve {"id":"ID","if_version":"VERSION"}`},
	{may: approvers, governed: true, call: func(t target) (any, error) { return t.as.Withdraw(t, t.id, "r") },
		http: `POST /api/records/withdraw {"id":"ID","reason":"r"}`, cli: "withdraw ID --reason r"},

	{may: admins, call: func(t target) (any, error) { return only(t.as.Grant(t, t.who, reading)) },
		http: `POST /api/access/grant {"agent":"WHO","permissions":{"read":["x"]}}`, cli: "grant WHO --read x"},
	{may: admins, call: func(t target) (any, error) {
		return only(t.as.Revoke(t, t.who, acl.Permissions{Write: []string{t.ns}}))
	},
		http: `POST /api/access/revoke {"agent":"WHO","permissions":{"write":["NS"]}}`, cli: "revoke WHO --write NS"},
	{may: admins, call: func(t target) (any, error) { return only(t.as.Expel(t, t.who)) }, http: `POST /api/access/expel {"agent":"WHO"}`, cli: "revoke WHO"},
	{may: admins, call: func(t target) (any, error) { return only(t.as.Appoint(t, t.who, nil)) }, http: `POST /api/admins {"agent":"WHO"}`, cli: "admin add WHO"},
	{may: admins, call: func(t target) (any, error) { return only(t.as.SetRole(t, "r", reading)) },
		http: `POST /api/roles {"name":"r","permissions":{"read":["x"]}}`, cli: "role set r --read x"},
	{may: admins, call: func(t target) (any, error) { return t.as.Roles(t) }, http: "GET /api/roles", cli: "role list"},
	{may: admins, call: func(t target) (any, error) { return t.as.Register(t, "new", reading) }, http: `POST /api/agents {"name":"new"}`, cli: "agent add new"},
	{may: admins, call: func(t target) (any, error) { return t.as.Invite(t, "new", reading, time.Hour) }, http: `POST /api/invites {"name":"new"}`, cli: "invite new"},
	{may: admins, call: func(t target) (any, error) { return t.as.NewToken(t, t.who, peer.TokenOptions{}) },
		http: `POST /api/tokens {"agent":"WHO"}`, cli: "agent token WHO"},
	{may: admins, call: func(t target) (any, error) { return only(t.as.SetRules(t, t.ns, "", acl.Rules{AppendOnly: new(true)})) },
		http: `POST /api/namespaces {"namespace":"NS","append_only":true}`, cli: "namespace set NS --append-only"},
	{may: admins, call: func(t target) (any, error) { return t.as.TakeBack(t, t.who, peer.TakeBackOptions{DryRun: true}) },
		http: `POST /api/take-back {"agent":"WHO","dry_run":true}`, cli: "take-back WHO --dry-run"},
	{may: admins, call: func(t target) (any, error) { return t.as.Erase(t, t.ns, "s", "") },
		http: `POST /api/erase {"namespace":"NS","subject":"s"}`, cli: "erase NS s"},
}

// stage is one peer that hosts an agent for each right, and serves them all.
type stage struct {
	*shell
	peer    *peer.Peer
	url     string
	targets int
}

func newStage(t *testing.T) *stage {
	s := &stage{shell: newShell(t)}
	s.peer = must(peer.Open(t.Context(), s.dir, peer.WithDatastore(dssync.MutexWrap(datastore.NewMapDatastore()))))
	server := httpapi.Serve(s.peer, must(net.Listen("tcp", defaultAPI)), slog.New(slog.DiscardHandler))
	t.Cleanup(func() {
		server.Close()
		s.peer.Close()
	})
	must(0, server.Publish(s.dir))
	s.url = server.URL()
	return s
}

func (s *stage) target(governed bool) target {
	s.targets++
	t := target{Context: s.t.Context(), ns: "t/" + strconv.Itoa(s.targets), who: "author" + strconv.Itoa(s.targets)}
	if governed {
		must(0, must(s.peer.Agent("")).SetRules(t, t.ns, "", acl.Rules{Governed: new(true)}))
	}
	author := must(s.peer.Register(t, t.who, acl.Permissions{Write: []string{t.ns}}))
	finding := crdt.Fact{Subject: "s", Predicate: "p", Object: "hush", Kind: "finding", Source: "a", Revision: "1"}
	written := must(author.Write(t, t.ns, finding))
	t.id, t.version = written.ID, written.Version
	return t
}

func (t target) fill(request string) string {
	return strings.NewReplacer("NS", t.ns, "VERSION", string(t.version), "WHO", t.who, "ID", t.id.String(), "SLOT", `"subject":"s","predicate":"p"`).Replace(request)
}

// request returns the body of the reply, unless that is a stream.
func (s *stage) request(t target, line string) (reply string, ok bool) {
	words := append(strings.SplitN(t.fill(line), " ", 3), "")
	req := must(http.NewRequestWithContext(t, words[0], s.url+words[1], strings.NewReader(words[2])))
	req.Header.Set("Authorization", "Bearer "+must(peer.LocalToken(s.dir, t.as.Name())))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	res := must(new(http.Transport{DisableKeepAlives: true}).RoundTrip(req))
	defer res.Body.Close()
	if res.Header.Get("Content-Type") != "text/event-stream" {
		reply = string(must(io.ReadAll(res.Body)))
	}
	return reply, res.StatusCode == http.StatusOK && !strings.Contains(reply, `"isError":true`) && !strings.Contains(reply, `"error":`)
}

func TestEveryRightAgainstEveryOperationThroughEveryInterface(t *testing.T) {
	t.Parallel()
	s, all := newStage(t), []string{"t/*"}
	agents := []*peer.Agent{must(s.peer.Agent(""))}
	for name, rights := range map[string]acl.Permissions{
		"none": {}, "elsewhere": {Write: []string{"t", "tt/*"}, Approve: []string{"u/*"}}, "expelled": {Write: all},
		"read": {Read: all}, "propose": {Propose: all}, "append": {Append: all}, "write": {Write: all}, "approve": {Approve: all},
	} {
		agents = append(agents, must(s.peer.Register(t.Context(), name, rights)))
	}
	s.ok("revoke", "expelled")
	deltas := func() int { return must(s.peer.Status(t.Context())).Deltas }

	for _, op := range operations {
		ways := map[string]func(target) (string, bool){}
		if op.call != nil {
			ways["Go for "+cmp.Or(op.cli, op.http, op.mcp)] = func(at target) (string, bool) {
				reply, err := op.call(at)
				text, _ := json.Marshal(reply)
				return fmt.Sprint(string(text), err), err == nil
			}
		}
		if op.http != "" {
			ways[op.http] = func(at target) (string, bool) { return s.request(at, op.http) }
		}
		if op.cli != "" {
			ways["peerd "+op.cli] = func(at target) (string, bool) {
				stdout, stderr, status := s.run(append(strings.Fields(at.fill(op.cli)), "--as", at.as.Name())...)
				return stdout + stderr, status == 0
			}
		}
		if tool, arguments, ok := strings.Cut(op.mcp, " "); ok {
			ways["MCP "+tool] = func(at target) (string, bool) {
				return s.request(at, `POST /mcp?namespace=NS {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`","arguments":`+arguments+`}}`)
			}
		}
		shared := s.target(op.governed)
		for way, try := range ways {
			for _, agent := range agents {
				at, may := shared, slices.Contains(strings.Fields(op.may), agent.Name())
				if may && op.may != readers && op.may != writers {
					at = s.target(op.governed)
				}
				at.as = agent
				before := deltas()
				reply, ok := try(at)
				// To those who cannot read it, a record is as one that does not exist.
				refused := strings.Contains(reply, "permission denied") || op.governed && strings.Contains(reply, "names no")
				if ok != may || !may && (!refused || strings.Contains(reply, "hush") || deltas() != before) {
					t.Errorf("%s, as %s, who may: %v; got %.300s", way, agent.Name(), may, reply)
				}
			}
		}
	}
}

// The routes come from the OpenAPI document, so a new one is covered too.
func TestNoListShowsWhatTheAgentMayNotRead(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.ok("put", "hush-space", "hush-subject", "hush-predicate", "hush-object")
	s.ok("agent", "add", "hush-agent", "--write", "hush-space")
	s.ok("put", "hush-space", "hush-subject", "hush-predicate", "hush-rival", "--as", "hush-agent")
	s.ok("namespace", "set", "hush-space", "--strategy", "manual")
	s.fails("stale", "put", "hush-space", "hush-subject", "hush-predicate", "x", "--if-version", "none")
	admin := target{Context: t.Context(), as: must(s.peer.Agent(""))}
	outsider := target{Context: t.Context(), as: must(s.peer.Register(t.Context(), "outsider", acl.Permissions{Write: []string{"other"}}))}
	var spec struct{ Paths map[string]map[string]any }
	text, _ := s.request(admin, "GET /openapi.json")
	must(0, json.Unmarshal([]byte(text), &spec))
	shown := 0
	for path, methods := range spec.Paths {
		for _, query := range []string{"", "?namespace=*", "?q=subject"} {
			if methods["get"] == nil {
				continue
			}
			if reply, _ := s.request(admin, "GET "+path+query); strings.Contains(reply, "hush") {
				shown++
			}
			if reply, _ := s.request(outsider, "GET "+path+query); strings.Contains(reply, "hush") {
				t.Errorf("GET %s%s shows %s", path, query, reply)
			}
		}
	}
	if shown < 8 {
		t.Errorf("only %d replies show the text to an admin", shown)
	}
}
