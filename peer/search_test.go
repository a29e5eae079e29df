package peer_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

// lonePeer opens a peer with no disk or network, and returns it with its admin.
func lonePeer(t *testing.T, opts ...peer.Option) (*peer.Peer, *peer.Agent) {
	p := open(t, "", append(opts, peer.Offline(), peer.WithDatastore(dssync.MutexWrap(datastore.NewMapDatastore())))...)
	return p, must(p.Agent(""))
}

// finds checks the objects that a search gives, in order.
func finds(t *testing.T, a *peer.Agent, text string, want ...string) {
	t.Helper()
	var got []string
	for _, hit := range must(a.Search(t.Context(), peer.SearchQuery{Text: text})).Facts {
		got = append(got, hit.Object)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s finds %q for %q, want %q", a.Name(), got, text, want)
	}
}

func TestSearchRanks(t *testing.T) {
	_, a := lonePeer(t)
	ctx := t.Context()
	finds(t, a, "budget")
	must(a.Write(ctx, "facts", fact("Project_B", "has_budget", "b")))
	must(a.Write(ctx, "facts", fact("Project_A", "has_budget", "the-a")))
	must(a.Write(ctx, "notes", fact("Project_A", "has_owner", "Zoë")))
	must(a.Write(ctx, "notes", fact("lunch", "is_in", "the canteen")))
	finds(t, a, "what is the budget of project A", "the-a", "b", "Zoë")
	finds(t, a, "zoe", "Zoë")
	finds(t, a, "the zebra")
	for _, q := range []peer.SearchQuery{{}, {Text: " "}, {Text: "\xff"}, {Text: "a", Limit: 1001}, {Text: "a", Namespace: "a//b"},
		{Text: strings.Repeat("a", 5000)}, {Vector: &crdt.Vector{Model: "m"}}} {
		if _, err := a.Search(ctx, q); !errors.Is(err, crdt.ErrInvalid) {
			t.Errorf("%.40v: %v", q, err)
		}
	}
}

func TestScoresUseOnlyWhatMayBeRead(t *testing.T) {
	p, admin := lonePeer(t)
	ctx := t.Context()
	reader := must(p.Register(ctx, "reader", acl.Permissions{Read: []string{"open"}}))
	must(admin.Write(ctx, "open", fact("merger", "status", "rumour")))
	score := func() float64 { return must(reader.Search(ctx, peer.SearchQuery{Text: "merger"})).Facts[0].Score }
	before := score()
	must(admin.Write(ctx, "secret", fact("merger", "status", "signed and sealed")))
	finds(t, admin, "merger", "rumour", "signed and sealed")
	if finds(t, reader, "merger signed", "rumour"); score() != before {
		t.Errorf("the score went from %v to %v", before, score())
	}
	if _, err := reader.Search(ctx, peer.SearchQuery{Text: "merger", Namespace: "secret"}); !errors.Is(err, acl.ErrDenied) {
		t.Error(err)
	}
	check(admin.Revoke(ctx, "reader", acl.Permissions{Read: []string{"open"}}))
	finds(t, reader, "merger")
}

func TestSearchFollowsTheWinner(t *testing.T) {
	var clock testClock
	p, admin := lonePeer(t, peer.WithClock(clock.now))
	ctx := t.Context()
	other := must(p.Register(ctx, "other", everything))
	must(admin.Write(ctx, "facts", fact("door", "colour", "red", 0.5)))
	finds(t, admin, "red", "red")
	passing := fact("door", "colour", "blue", 0.9)
	passing.ExpiresAt = clock.now().Add(time.Hour)
	must(other.Write(ctx, "facts", passing))
	finds(t, admin, "red blue", "blue")
	check(admin.SetTrust(ctx, "", "other", new(0.1)))
	finds(t, admin, "red", "red")
	check(admin.SetTrust(ctx, "", "other", nil))
	check(admin.SetRules(ctx, "facts", "", acl.Rules{Strategy: &crdt.Strategy{Name: crdt.Manual}}))
	finds(t, admin, "door", "")
	clock.advance(2 * time.Hour)
	finds(t, admin, "red", "red")
	must(admin.Erase(ctx, "facts", "door", ""))
	finds(t, admin, "door")
	must(admin.Write(ctx, "facts", fact("door", "colour", "green")))
	finds(t, admin, "door", "green")

	must(admin.Add(ctx, "facts", fact("wall", "has", "ivy", 0.5)))
	must(other.Add(ctx, "facts", fact("wall", "has", "ivy", 0.9)))
	finds(t, admin, "ivy", "ivy")
	check(admin.SetTrust(ctx, "", "other", new(0.1)))
	finds(t, admin, "ivy", "ivy")
}

func TestSearchAndGraphShowOnlyValidatedRecords(t *testing.T) {
	var clock testClock
	p, admin := lonePeer(t, peer.WithClock(clock.now))
	ctx := t.Context()
	author := must(p.Register(ctx, "author", everything))
	check(admin.SetRules(ctx, "decisions", "", acl.Rules{Governed: new(true)}))
	shows := func(want ...string) {
		t.Helper()
		finds(t, admin, "postgres sqlite", want...)
		if g := must(admin.Neighbours(ctx, "database", peer.Walk{})); len(g.Facts) != len(want) {
			t.Fatalf("the graph has %v, want %q", g.Facts, want)
		}
	}
	propose := func(value string) crdt.ID {
		f := fact("database", "is", value)
		f.Source = "minutes"
		return must(author.Write(ctx, "decisions", f)).ID
	}
	first := propose("postgres")
	shows()
	must(admin.Approve(ctx, first, crdt.Approval{}))
	shows("postgres")
	second := propose("sqlite")
	shows("postgres")
	must(admin.Approve(ctx, second, crdt.Approval{}))
	shows("sqlite")
	clock.advance(10 * 365 * 24 * time.Hour)
	shows()
	must(admin.Approve(ctx, second, crdt.Approval{}))
	shows("sqlite")
	must(admin.Withdraw(ctx, second, "no"))
	shows()
}

// Churn takes the indexes through compactions, each at its own pace.
func TestIndexesAgreeWithAScan(t *testing.T) {
	var clock testClock
	p, admin := lonePeer(t, peer.WithClock(clock.now))
	ctx, r := t.Context(), rand.New(rand.NewPCG(7, 0))
	agents := []*peer.Agent{admin, must(p.Register(ctx, "other", everything))}
	name := func() string { return fmt.Sprint("n", r.IntN(12)) }
	for step := range 1500 {
		f := fact(name(), "p"+name()[:2], name(), r.Float64())
		if r.IntN(5) == 0 {
			f.ExpiresAt = clock.now().Add(time.Duration(1+r.IntN(20))*time.Hour + 30*time.Minute)
		}
		ops := []crdt.Op{crdt.Write(f), crdt.Write(f), crdt.Add(f), crdt.Remove(f.Subject, f.Predicate, f.Object),
			crdt.Retract(f.Subject, f.Predicate), crdt.Delete(f.Subject, f.Predicate)}
		must(agents[r.IntN(2)].Do(ctx, "facts", ops[r.IntN(len(ops))]))
		clock.advance(time.Hour)
		word := name()
		var got, want []string
		switch step % 7 {
		case 0, 3:
			for _, hit := range must(admin.Search(ctx, peer.SearchQuery{Text: word, Limit: 1000})).Facts {
				got = append(got, hit.ID.String())
			}
		case 5:
			for _, e := range must(admin.Neighbours(ctx, word, peer.Walk{})).Facts {
				got = append(got, e.ID.String())
			}
		default:
			continue
		}
		for _, row := range must(admin.Get(ctx, "facts", "", "")) {
			if row.Subject == word || row.Object == word {
				want = append(want, row.ID.String())
			}
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("step %d, %s: %d found, and %d held", step, word, len(got), len(want))
		}
	}
}

func TestAnAgentFindsItsOwnWriteWhileTheIndexIsBuilt(t *testing.T) {
	_, a := lonePeer(t)
	var ops []crdt.Op
	for i := range 6000 {
		ops = append(ops, crdt.Write(fact(fmt.Sprint("old", i), "is", "there")))
	}
	must(a.Batch(t.Context(), "facts", ops...))
	var writers sync.WaitGroup
	for w := range 4 {
		writers.Go(func() {
			for i := range 20 {
				word := fmt.Sprint("w", w, "x", i)
				must(a.Write(t.Context(), "facts", fact(word, "is", "new")))
				if rows := must(a.Read(t.Context(), "facts", word+" old5999")); len(rows) != 2 {
					t.Errorf("%s: %d rows", word, len(rows))
				}
			}
		})
	}
	writers.Wait()
}

// compass embeds a text by whether it is about animals.
type compass struct {
	down  atomic.Bool
	shown atomic.Int64
}

func (c *compass) Embed(_ context.Context, texts []string) (vectors []crdt.Vector, _ error) {
	if c.down.Load() {
		return nil, errors.New("down")
	}
	for _, text := range texts {
		values := []float32{0, 1}
		if c.shown.Add(1); strings.Contains(text, "puppy") || strings.Contains(text, "dog") {
			values = []float32{3, 0}
		}
		vectors = append(vectors, crdt.Vector{Model: "compass", Values: values})
	}
	return vectors, nil
}

func TestVectorsTravelWithTheirClaims(t *testing.T) {
	var model compass
	ctx := t.Context()
	p := open(t, t.TempDir(), peer.WithEmbedder(&model))
	a := must(p.Agent(""))
	must(a.Write(ctx, "facts", fact("Ann", "owns", "a puppy")))
	must(a.Write(ctx, "facts", fact("Bob", "owns", "a boat")))
	finds(t, a, "dog", "a puppy")

	_, far := join(t, p, "far", everything)
	search := func(model string, values ...float32) []peer.Hit {
		return must(far.Search(ctx, peer.SearchQuery{Vector: &crdt.Vector{Model: model, Values: values}})).Facts
	}
	eventually(t, "the vector arrives", func() bool { return len(search("compass", 1, 0)) == 1 })
	if hit := search("compass", 1, 0)[0]; hit.Object != "a puppy" || hit.Vector != nil || len(search("another", 1, 0))+len(search("compass", 1, 0, 0)) > 0 {
		t.Errorf("hit = %+v", hit)
	}
	if row := must(far.List(ctx, peer.Query{Namespace: "facts", Vectors: true})).Facts[0]; row.Vector.Values[0] != 3 {
		t.Errorf("vector = %v", row.Vector)
	}
	bad := fact("a", "b", "c")
	bad.Vector = &crdt.Vector{Model: "m", Values: []float32{float32(math.NaN())}}
	if _, err := a.Write(ctx, "facts", bad); !errors.Is(err, crdt.ErrInvalid) {
		t.Error(err)
	}
}

func TestAnEmbedderThatIsDownLosesNoWrite(t *testing.T) {
	var model compass
	p, a := lonePeer(t, peer.WithEmbedder(&model))
	ctx := t.Context()
	write := func() crdt.Result {
		return must(a.Write(ctx, "facts", fact("Ann", "owns", "a puppy"), crdt.IdempotencyKey("k")))
	}
	model.down.Store(true)
	first, found := write(), must(a.Search(ctx, peer.SearchQuery{Text: "puppy"}))
	if !first.TextOnly || !found.TextOnly || len(found.Facts) != 1 {
		t.Fatalf("%+v, %+v", first, found)
	}
	model.down.Store(false)
	if retry := write(); !retry.Repeated || retry.ID != first.ID {
		t.Errorf("the retry is %+v", retry)
	}
	finds(t, a, "puppy", "a puppy")

	shown := model.shown.Load()
	reader := must(p.Register(ctx, "outsider", acl.Permissions{}))
	_, denied := reader.Write(ctx, "facts", fact("a", "b", "c"))
	_, leaked := a.Write(ctx, "facts", fact("a", "b", "-----BEGIN PRIVATE"+" KEY-----\n"+strings.Repeat("MIIEvQIBADANBgkq", 8)))
	if !errors.Is(denied, acl.ErrDenied) || !errors.Is(leaked, crdt.ErrCredential) || model.shown.Load() != shown {
		t.Errorf("the embedder saw %d refused writes: %v, %v", model.shown.Load()-shown, denied, leaked)
	}
}
