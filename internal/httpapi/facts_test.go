package httpapi

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ipfs/go-datastore"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

var writesFacts = acl.Permissions{Write: []string{"facts/*"}}

func TestRivalClaims(t *testing.T) {
	s := serve(t)
	research, writer := s.agent("research", writesFacts), s.agent("writer", writesFacts)
	writer.ok("POST /api/facts", fact("Alpha", "budget", "150", "confidence", 0.9))
	data := research.ok("POST /api/facts", fact("Alpha", "budget", "100", "confidence", 0))

	members := into[obj](data)
	for _, name := range []string{"id", "version", "won", "current", "conflict", "resolution", "$schema"} {
		equal(t, "has "+name, members[name] != nil, name != "$schema")
	}
	res := into[crdt.Result](data)
	if res.Won || !res.Conflict || res.Current.Object != "150" || res.Resolution.Action != crdt.KeepExisting {
		t.Errorf("result = %s", data)
	}
	row := into[peer.FactPage](s.ok("GET /api/facts?namespace=facts&subject=Alpha&predicate=budget", nil)).Facts[0]
	if row.Agent != "writer" || row.Version != res.Version || row.Rivals[0].ID != res.ID || row.Rivals[0].Confidence != 0 {
		t.Errorf("row = %+v", row)
	}

	writer.ok("POST /api/facts/retract", fact("Alpha", "budget", ""))
	equal(t, "after retract", s.values(), "Alpha budget 100")
	writer.ok("POST /api/facts/delete", fact("Alpha", "budget", ""))
	equal(t, "after delete", string(s.ok("GET /api/facts?namespace=facts", nil)), `{"facts":[]}`+"\n")
}

func TestManyValues(t *testing.T) {
	s := serve(t)
	s.ok("POST /api/facts", fact("Alice", "works_on", "API", "many", true))
	s.ok("POST /api/facts", fact("Alice", "works_on", "docs", "op", "add"))
	equal(t, "values", s.values(), "Alice works_on API; Alice works_on docs")
	s.ok("POST /api/facts/remove", fact("Alice", "works_on", "API"))
	equal(t, "after remove", s.values(), "Alice works_on docs")
	equal(t, "field", s.refused(422, "invalid", "POST /api/facts/remove", fact("Alice", "works_on", "docs", "op", "write")).Field, "op")
	equal(t, "field", s.refused(422, "invalid", "POST /api/facts/delete", fact("Alice", "works_on", "docs")).Field, "object")
}

func TestProvenanceAndTextComeBackAsSent(t *testing.T) {
	s := serve(t)
	first := into[crdt.Result](s.ok("POST /api/facts", fact("a", "b", "c", "metadata", nil, "confidence", nil)))
	sent := fact("x&y=z", "p", " <b>\x00\U0001F600 ", "kind", "finding", "source", "plan.pdf", "revision", "7", "task", "t", "reason", "r",
		"observed_at", "2020-01-02T03:04:05Z", "expires_at", "2999-01-02T03:04:05Z", "derived_from", []any{first.ID.String()}, "metadata", obj{"k": "v"})
	s.ok("POST /api/facts", sent)
	got := into[struct{ Facts []obj }](s.ok("GET /api/facts?namespace=facts&subject="+url.QueryEscape("x&y=z"), nil)).Facts[0]
	for name, want := range sent {
		equal(t, name, fmt.Sprint(got[name]), fmt.Sprint(want))
	}
}

func TestStaleVersionCarriesTheCurrentOne(t *testing.T) {
	s := serve(t)
	first := into[crdt.Result](s.ok("POST /api/facts", fact("Room", "booked_by", "alice", "if_version", "none")))
	p := s.refused(409, "stale_version", "POST /api/facts", fact("Room", "booked_by", "bob", "if_version", "none"))
	if p.Version != first.Version || p.Current.Object != "alice" {
		t.Errorf("problem = %+v", p)
	}
	s.ok("POST /api/facts", fact("Room", "booked_by", "bob", "if_version", p.Version))
	equal(t, "values", s.values(), "Room booked_by bob")
}

func TestIdempotencyKey(t *testing.T) {
	s := serve(t)
	body := fact("a", "b", "c", "idempotency_key", "k")
	first, again := into[crdt.Result](s.ok("POST /api/facts", body)), into[crdt.Result](s.ok("POST /api/facts", body))
	if again.ID != first.ID || first.Repeated || !again.Repeated {
		t.Errorf("first %+v, again %+v", first, again)
	}
}

func item(op, subject, object string) obj {
	return obj{"op": op, "subject": subject, "predicate": "p", "object": object}
}

func TestBatchIsAllOrNothing(t *testing.T) {
	s := serve(t)
	items := []obj{
		item("write", "a", "1"), item("add", "b", "1"), item("add", "b", "2"), item("remove", "b", "1"),
		item("", "c", "1"), item("retract", "c", ""), item("write", "d", "1"), item("delete", "d", ""),
	}
	for _, bad := range []obj{item("write", "", "1"), item("upsert", "e", "1"), {"subjekt": "e"}} {
		p := s.refused(422, "invalid", "POST /api/facts/batch", obj{"namespace": "facts", "facts": append(items[:8:8], bad)})
		if !strings.HasPrefix(p.Detail, "facts[8]") {
			t.Errorf("%q does not name the item", p.Detail)
		}
	}
	equal(t, "after refusals", s.values(), "")
	reply := into[BatchReply](s.ok("POST /api/facts/batch", obj{"namespace": "facts", "facts": items}))
	equal(t, "results", len(reply.Results), len(items))
	equal(t, "values", s.values(), "a p 1; b p 2")
}

func TestLargestInputsFitAndPagesCoverThem(t *testing.T) {
	s := serve(t)
	s.ok("POST /api/facts", fact("big", "p", strings.Repeat("\x01", limits.ObjectBytes), "namespace", "other"))
	items := make([]obj, limits.BatchOps)
	for i := range items {
		items[i] = item("add", "s", fmt.Sprintf("%05d", i))
	}
	s.ok("POST /api/facts/batch", obj{"namespace": "facts", "facts": items})

	seen := 0
	for cursor, more := "", true; more && seen <= len(items); more = cursor != "" {
		page := into[peer.FactPage](s.ok("GET /api/facts?namespace=facts&cursor="+cursor, nil))
		equal(t, "page size", len(page.Facts), limits.PageItems)
		equal(t, "first of the page", page.Facts[0].Object, fmt.Sprintf("%05d", seen))
		seen, cursor = seen+len(page.Facts), page.Next
	}
	equal(t, "facts listed", seen, len(items))
	equal(t, "facts counted", s.status().Facts, len(items)+1)
}

func TestEvents(t *testing.T) {
	s := serve(t)
	research := s.agent("research", writesFacts)
	s.ok("POST /api/facts", fact("a", "p", "1"))
	research.ok("POST /api/facts", fact("a", "p", "2"))
	s.ok("POST /api/facts", fact("a", "p", "3", "namespace", "secret"))
	objects := func(s *site, query string) (all string) {
		for _, e := range into[peer.EventPage](s.ok("GET /api/events?"+query, nil)).Events {
			all += e.Object
		}
		return all
	}
	equal(t, "all", objects(s, ""), "123")
	equal(t, "by agent", objects(s, "agent=research"), "2")
	equal(t, "by namespace", objects(s, "namespace=secret"), "3")
	equal(t, "since", objects(s, "since=2999-01-01T00:00:00Z"), "")
	equal(t, "as research sees them", objects(research, ""), "12")
	next := into[peer.EventPage](s.ok("GET /api/events?namespace=*&limit=1", nil)).Next
	equal(t, "after the first", objects(s, "namespace=*&cursor="+next), "23")
}

func TestWaitingForReplicas(t *testing.T) {
	a := serve(t)
	late := a.refused(504, "not_replicated", "POST /api/facts", fact("a", "p", "1", "replicas", 1, "timeout", "1ms"))
	equal(t, "the write stands", a.values(), "a p 1")

	invitation := into[Invitation](a.ok("POST /api/invites", obj{"name": "b", "permissions": writesFacts}))
	b := serve(t, peer.Join(invitation.Ticket))
	a.ok("POST /api/facts/wait", obj{"id": late.ID, "replicas": 1})
	a.ok("POST /api/facts", fact("b", "p", "2", "replicas", 1))
	equal(t, "on the other peer", b.values(), "a p 1; b p 2")
	equal(t, "field", a.refused(422, "invalid", "POST /api/facts/wait", obj{"id": crdt.ID{}, "replicas": 1}).Field, "id")
}

// fillable is a store whose disk can be made full.
type fillable struct {
	datastore.Batching
	full atomic.Bool
}

func (f *fillable) Batch(context.Context) (datastore.Batch, error) {
	return datastore.NewBasicBatch(f), nil
}

func (f *fillable) Put(ctx context.Context, key datastore.Key, value []byte) error {
	if f.full.Load() {
		return peer.ErrDiskFull
	}
	return f.Batching.Put(ctx, key, value)
}

func TestFullDisk(t *testing.T) {
	store := &fillable{Batching: inMemory()}
	s := serve(t, peer.WithDatastore(store))
	s.ok("POST /api/facts", fact("a", "p", "1"))
	store.full.Store(true)
	s.refused(507, "disk_full", "POST /api/facts", fact("a", "p", "2"))
	equal(t, "values", s.values(), "a p 1")
	store.full.Store(false)
	s.ok("POST /api/facts", fact("a", "p", "3"))
}

func TestListBySubjectPrefix(t *testing.T) {
	s := serve(t)
	for _, slot := range []string{"a/ 1", "a/ 2", "a/\x00 1", "a/gone 1", "a/x 1", "a/x 2", "a/é 1", "a 1", "a0 1"} {
		subject, predicate, _ := strings.Cut(slot, " ")
		s.ok("POST /api/facts", fact(subject, predicate, "in "+slot))
	}
	s.ok("POST /api/facts/delete", fact("a/gone", "1", ""))
	for query, want := range map[string]string{
		"subject_prefix=a/":                            "a/1 a/2 a/\x001 a/x1 a/x2 a/é1 ",
		"subject_prefix=a/e%CC%81":                     "a/é1 ",
		"object_contains=x+2&one_per_subject=true":     "a/x2 ",
		"subject_prefix=a/&predicate=2":                "a/2 a/x2 ",
		"subject_prefix=a/&subject=a0&predicate=1":     "",
		"subject_prefix=a/&subject=a":                  "",
		"subject_prefix=a/&one_per_subject=true":       "a/1 a/\x001 a/x1 a/é1 ",
		"one_per_subject=true":                         "a1 a/1 a/\x001 a/x1 a/é1 a01 ",
		"one_per_subject=true&subject=a/x&predicate=2": "a/x2 ",
	} {
		for _, limit := range []string{"1", "1000"} {
			var got string
			for page, pages := (peer.FactPage{}), 0; pages == 0 || page.Next != "" && pages < 10; pages++ {
				page = into[peer.FactPage](s.ok("GET /api/facts?namespace=facts&"+query+"&limit="+limit+"&cursor="+page.Next, nil))
				for _, row := range page.Facts {
					got += row.Subject + row.Predicate + " "
				}
			}
			equal(t, query+" by "+limit, got, want)
		}
	}
}
