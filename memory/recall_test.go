package memory_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

func Example() {
	ctx := context.Background()
	p := must(peer.Open(ctx, "", peer.Offline(), inMemory()))
	defer p.Close()
	bank := must(memory.Open(p, memory.Config{}))
	defer bank.Close()
	agent := must(p.Register(ctx, "assistant", acl.Permissions{}))

	must(bank.Store(ctx, agent, memory.Note{Content: "Alice prefers short reports"}))
	got := must(bank.Retrieve(ctx, agent, memory.Query{Text: "how does alice like a report?"}))
	fmt.Println(got.Memories[0].Content, got.Memories[0].Tier)
	// Output: Alice prefers short reports long_term
}

func TestImportanceFreshnessAndUseRank(t *testing.T) {
	s := newSubject(t, memory.Config{})
	s.store(memory.Note{Content: "tea black", Importance: new(0.7)})
	s.store(memory.Note{Content: "tea green", Importance: new(1.0), Type: "semantic"})
	s.recalls("tea", "tea green", "tea black")
	if got := s.retrieve(memory.Query{Text: "tea", Types: []string{memory.Episodic}}); !slices.Equal(got, []string{"tea black"}) {
		t.Errorf("by type: %q", got)
	}

	s.say("soup cold")
	s.wait(30 * 24 * time.Hour)
	s.say("soup warm")
	s.recallsFirst("soup", "soup warm")
	for range 3 {
		s.recalls("cold", "soup cold")
	}
	s.wait(30 * 24 * time.Hour)
	s.recallsFirst("soup", "soup cold")
}

func TestAssociatesComeAlong(t *testing.T) {
	s := newSubject(t, memory.Config{})
	cause := s.store(memory.Note{Content: "the disk was full"})
	s.store(memory.Note{Content: "the deploy failed", Associations: []string{cause, "Incident 7"}})
	s.store(memory.Note{Content: "we bought storage", Associations: []string{"incident 7"}})
	s.store(memory.Note{Content: "lunch was late", Associations: []string{"incident 8"}})
	s.recalls("disk", "the disk was full", "the deploy failed")
	if got := s.retrieve(memory.Query{Text: "deploy"}); len(got) != 3 || got[0] != "the deploy failed" || slices.Contains(got, "lunch was late") {
		t.Errorf("got %q", got)
	}
}

func TestATurnIsFoundByItsContext(t *testing.T) {
	s := newSubject(t, memory.Config{})
	day := func(d int) time.Time { return time.Date(2029, 5, d, 12, 0, 0, 0, time.UTC) }
	turn := func(conversation string, d int, speaker, text string) string {
		return s.store(memory.Note{Content: text, Conversation: conversation, OccurredAt: day(d), Metadata: json.RawMessage(`{"speaker":"` + speaker + `"}`)})
	}
	question := turn("a", 1, "Bob", "Which instrument do you play?")
	turn("b", 20, "Cyd", "I ran home")
	turn("a", 1, "Dot", "The clarinet, mostly")
	turn("c", 9, "Cyd", "I ran north")
	turn("d", 9, "Eve", "Cyd ran")
	s.recalls("instrument", "Which instrument do you play?", "The clarinet, mostly")
	s.recallsFirst("what instrument does Dot play", "The clarinet, mostly")
	s.recallsFirst("where did Cyd run on 9 May 2029", "I ran north")
	s.recallsFirst("where did Cyd run on 2029-05-19", "I ran home")
	must(s.bank.Forget(t.Context(), s.agent, question))
	s.recalls("instrument")
}

func TestOutcomesChangeWhatIsRecalled(t *testing.T) {
	ann := newSubject(t, memory.Config{})
	ctx := t.Context()
	bob, reader := ann.as("bob", team), ann.as("reader", acl.Permissions{Read: []string{"team"}})
	first := ann.store(memory.Note{Content: "fix by reboot", Namespace: "team"})
	ann.store(memory.Note{Content: "fix by rollback", Namespace: "team"})
	bob.recallsFirst("fix", "fix by reboot")
	for range 2 {
		rated := must(ann.bank.Feedback(ctx, ann.agent, memory.Outcome{Task: "t1", Memories: []string{first}, Approach: "Ask first."}))
		if len(rated) != 2 || rated[0].Failures != 1 || rated[1].SuccessRate >= 0.5 {
			t.Fatalf("%+v", rated)
		}
	}
	bob.recallsFirst("fix", "fix by rollback")
	for range 2 {
		must(ann.bank.Feedback(ctx, reader.agent, memory.Outcome{Success: true, Memories: []string{first}}))
	}
	reader.recallsFirst("fix", "fix by reboot")
	bob.recallsFirst("fix", "fix by rollback")

	must(ann.bank.Feedback(ctx, ann.agent, memory.Outcome{Success: true, Approach: "ask twice"}))
	must(ann.bank.Feedback(ctx, ann.agent, memory.Outcome{Approach: "ask first"}))
	ann.recalls("ask", "ask twice", "Ask first.")
	if _, err := ann.bank.Feedback(ctx, ann.agent, memory.Outcome{Memories: []string{"nothing"}}); !errors.Is(err, memory.ErrNotFound) {
		t.Error(err)
	}
}

func TestTransfer(t *testing.T) {
	ann := newSubject(t, memory.Config{})
	ctx, admin := t.Context(), must(ann.peer.Agent(""))
	bob, cyd := ann.as("bob", acl.Permissions{}), ann.as("cyd", acl.Permissions{Read: []string{"collective"}})
	original := ann.get(ann.say("Project Alpha is late", "Project Beta is secret")[0])
	ann.store(memory.Note{Content: "Project Alpha costs too much", Namespace: "team"})
	for _, c := range []struct {
		by *peer.Agent
		memory.Transfer
		want error
	}{
		{ann.agent, memory.Transfer{Topic: "alpha", To: "bob"}, acl.ErrDenied},
		{bob.agent, memory.Transfer{Topic: "alpha", From: "ann", To: "bob"}, acl.ErrDenied},
		{ann.agent, memory.Transfer{Topic: "alpha"}, crdt.ErrInvalid},
		{admin, memory.Transfer{Topic: "alpha", To: "nobody"}, acl.ErrUnknownAgent},
	} {
		if _, err := ann.bank.Transfer(ctx, c.by, c.Transfer); !errors.Is(err, c.want) {
			t.Errorf("%+v: %v", c.Transfer, err)
		}
	}
	for _, want := range []int{1, 0} {
		if copies := must(ann.bank.Transfer(ctx, admin, memory.Transfer{Topic: "project alpha", From: "ann", To: "bob"})); len(copies) != want {
			t.Fatalf("%+v", copies)
		}
	}
	bob.recalls("project", original.Content)
	if m := bob.get(original.ID); m.Source != "ann" || m.DerivedFrom[0] != original.Claim {
		t.Errorf("%+v", m)
	}
	must(ann.bank.Transfer(ctx, ann.agent, memory.Transfer{Topic: "alpha", Namespace: "collective"}))
	cyd.recalls("project", original.Content)
	ann.recalls("late", original.Content)
}
