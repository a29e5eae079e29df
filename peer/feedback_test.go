package peer_test

import (
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

var learned = acl.Rules{Strategy: &crdt.Strategy{Name: crdt.Learned}}

func TestFeedbackTeachesWhomToTrust(t *testing.T) {
	ctx := t.Context()
	p := open(t, t.TempDir())
	admin := must(p.Agent(""))
	other, far := join(t, p, "far", everything)
	check(admin.SetRules(ctx, "facts", "", learned))
	// No value comes twice, so all that can be learned is who is right.
	for _, name := range []string{"expert", "guesser", "copier"} {
		a := must(p.Register(ctx, name, everything))
		for q := range 13 {
			must(a.Write(ctx, "facts", fact(fmt.Sprint("q", q), "is", fmt.Sprint(name == "expert", q))))
		}
	}
	finds(t, admin, "q12", "false 12")
	converge(t, p, other)
	heal := cut(p, other)
	var first crdt.ID
	for q := range 12 {
		res := must([]*peer.Agent{admin, far}[q%2].Feedback(ctx, "facts", fmt.Sprint("q", q), "is", fmt.Sprint(true, q), true))
		if q == 0 {
			first = res.ID
		}
	}
	heal()
	converge(t, p, other)

	finds(t, admin, "q12", "true 12")
	here, there := must(admin.Get(ctx, "facts", "q12", "is")), must(far.Get(ctx, "facts", "q12", "is"))
	ratings := must(far.Reliability(ctx, "facts"))
	if here[0].Rivals[0].Rationale != there[0].Rivals[0].Rationale || !reflect.DeepEqual(ratings, must(admin.Reliability(ctx, "facts"))) {
		t.Errorf("the peers differ: %+v, %+v", here, there)
	}
	if r := ratings[0]; r.Agent != "expert" || r.Rated != 12 || r.Right != 12 {
		t.Errorf("%+v", ratings)
	}
	if then := must(admin.ReplayTo(peer.Moment{Event: first}).Get(ctx, "facts", "q12", "is")); then[0].Object != "false 12" {
		t.Errorf("one piece of feedback in, the winner was %s", then[0].Object)
	}
}

func TestWhatFeedbackCounts(t *testing.T) {
	p, admin := lonePeer(t)
	ctx := t.Context()
	ann, bob := must(p.Register(ctx, "ann", everything)), must(p.Register(ctx, "bob", everything))
	rated := func(want string) {
		t.Helper()
		got := ""
		for _, r := range must(admin.Reliability(ctx, "facts")) {
			got += fmt.Sprintf("%s %d/%d;", r.Agent, r.Right, r.Rated)
		}
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	must(ann.Write(ctx, "facts", fact("door", "colour", "red")))
	if _, err := ann.Feedback(ctx, "facts", "door", "colour", "red", true); !errors.Is(err, crdt.ErrInvalid) {
		t.Fatalf("rating oneself: %v", err)
	}
	must(bob.Write(ctx, "facts", fact("door", "colour", "blue")))
	must(ann.Feedback(ctx, "facts", "door", "colour", "red", true))
	rated("bob 0/1;")
	must(admin.Feedback(ctx, "facts", "door", "colour", "RED", true))
	must(admin.Feedback(ctx, "facts", "door", "colour", "RED", true))
	rated("ann 1/1;bob 0/1;")
	must(admin.Feedback(ctx, "facts", "door", "colour", "blue", true))
	rated("bob 1/1;ann 0/1;")
	must(ann.Write(ctx, "facts", fact("door", "colour", "blue")))
	rated("bob 1/1;ann 0/1;")

	reader := must(p.Register(ctx, "reader", acl.Permissions{Read: []string{"*"}}))
	if _, err := reader.Feedback(ctx, "facts", "door", "colour", "blue", false); !errors.Is(err, acl.ErrDenied) {
		t.Errorf("feedback from a reader: %v", err)
	}
	must(admin.Erase(ctx, "facts", "door", ""))
	rated("")
}
