package memory_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/bubble"
	"github.com/factmesh/factmesh/memory"
)

func TestWhereANoteGoes(t *testing.T) {
	s := newSubject(t, memory.Config{})
	for i, c := range []struct {
		note memory.Note
		tier memory.Tier
		ns   string
	}{
		{memory.Note{}, memory.LongTerm, s.agent.Home()},
		{memory.Note{Importance: new(0.0)}, memory.Working, ""},
		{memory.Note{Importance: new(0.3)}, memory.ShortTerm, s.agent.Home()},
		{memory.Note{Importance: new(1.0)}, memory.LongTerm, s.agent.Home()},
		{memory.Note{Importance: new(0.9), Tier: "Short-Term"}, memory.ShortTerm, s.agent.Home()},
		{memory.Note{Importance: new(0.0), Namespace: "team"}, memory.Collective, "team"},
		{memory.Note{Tier: memory.Collective}, memory.Collective, "collective"},
	} {
		c.note.Content, c.note.Metadata = fmt.Sprint("note", i), json.RawMessage(`{"n":12345678901234567890}`)
		if m := s.get(s.store(c.note)); m.Tier != c.tier || m.Namespace != c.ns || m.Agent != "ann" || string(m.Metadata) != string(c.note.Metadata) {
			t.Errorf("%+v became %+v", c.note, m)
		}
		s.recalls(c.note.Content, c.note.Content)
	}
	s.wait(1000 * 24 * time.Hour)
	s.consolidate("")
	s.recalls("note1 note2")
	if kept := s.retrieve(memory.Query{Text: "note0 note3 note4 note5 note6"}); len(kept) != 5 {
		t.Errorf("kept %q", kept)
	}
}

func TestBadNotesAreRefused(t *testing.T) {
	s := newSubject(t, memory.Config{})
	for field, n := range map[string]memory.Note{
		"content":      {Content: " "},
		"importance":   {Content: "a", Importance: new(math.NaN())},
		"tier is \"":   {Content: "a", Tier: "forever"},
		"tier is work": {Content: "a", Tier: memory.Working, Namespace: "team"},
		"metadata":     {Content: "a", Tier: memory.Working, Metadata: json.RawMessage(`[]`)},
		"associations": {Content: "a", Associations: []string{""}},
		"namespace":    {Content: "a", Namespace: "*"},
		"vector":       {Content: "a", Vector: &crdt.Vector{Model: "m", Values: []float32{0}}},
	} {
		if _, err := s.bank.Store(t.Context(), s.agent, n); !errors.Is(err, crdt.ErrInvalid) || !strings.HasPrefix(err.Error(), field) {
			t.Errorf("%s: %v", field, err)
		}
	}
	for _, c := range []memory.Config{{WorkingItems: -1}, {ShortTermFrom: 0.9}, {HalfLife: -1}, {Collective: "*"}} {
		if _, err := memory.Open(s.peer, c); !errors.Is(err, crdt.ErrInvalid) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestWhatMattersIsPromotedBeforeItDropsOut(t *testing.T) {
	for _, tier := range []memory.Tier{memory.Working, memory.ShortTerm} {
		s := newSubject(t, memory.Config{WorkingItems: 3, ShortTermItems: 3})
		vector := &crdt.Vector{Model: "m", Values: []float32{1}}
		vital := s.store(memory.Note{Content: "vital", Importance: new(0.9), Tier: tier, Vector: vector})
		used := s.store(memory.Note{Content: "used", Tier: tier})
		s.store(memory.Note{Content: "idle", Tier: tier})
		for range 3 {
			s.recalls("used", "used")
		}
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				s.store(memory.Note{Content: "filler", Tier: tier})
				if held := must(s.bank.Holding(t.Context(), s.agent, tier)); len(held) > 3 {
					t.Errorf("%s holds %d", tier, len(held))
				}
			})
		}
		writers.Wait()
		s.recalls("idle")
		if s.get(vital).Tier != memory.LongTerm || s.get(used).Tier != memory.LongTerm || len(s.retrieve(memory.Query{Vector: vector})) != 1 {
			t.Errorf("from %s: %+v, %+v", tier, s.get(vital), s.get(used))
		}

		late := s.store(memory.Note{Content: "late", Importance: new(0.9), Tier: tier})
		s.wait(25 * time.Hour)
		s.recalls("filler late", "late")
		if r := s.consolidate(""); len(r.Promoted) != 1 || r.Promoted[0] != late || len(r.Pruned) != 2 {
			t.Errorf("from %s: %+v", tier, r)
		}
	}
}

func TestTheScheduleAndClosePromote(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s := newSubject(t, memory.Config{Every: time.Second})
		note := memory.Note{Content: "vital", Importance: new(0.9), Tier: memory.Working}
		first := s.store(note)
		time.Sleep(1500 * time.Millisecond) // in virtual time
		if s.get(first).Tier != memory.LongTerm {
			t.Error("the schedule did not promote")
		}
		second := s.store(note)
		if must(0, s.bank.Close()); s.get(second).Tier != memory.LongTerm {
			t.Error("Close did not promote")
		}
	})
}

func TestAnAgentsMemoriesAreItsOwn(t *testing.T) {
	ann := newSubject(t, memory.Config{})
	bob, wide := ann.as("bob", acl.Permissions{}), ann.as("wide", acl.Permissions{Read: []string{"*"}, Append: []string{"team"}})
	id := ann.store(memory.Note{Content: "secret diary"})
	ann.store(memory.Note{Content: "secret thought", Tier: memory.Working})
	wide.store(memory.Note{Content: "secret plan", Namespace: "team"})
	bob.say("secret recipe")
	bob.recalls("secret", "secret recipe")
	wide.recalls("secret", "secret plan")
	ctx := t.Context()
	_, read := bob.bank.Retrieve(ctx, bob.agent, memory.Query{Text: "secret", Namespace: ann.agent.Home()})
	_, write := bob.bank.Store(ctx, bob.agent, memory.Note{Content: "a", Tier: memory.Collective})
	_, forget := bob.bank.Forget(ctx, bob.agent, id)
	if !errors.Is(read, acl.ErrDenied) || !errors.Is(write, acl.ErrDenied) || !errors.Is(forget, memory.ErrNotFound) {
		t.Error(read, write, forget)
	}
	admin := must(ann.peer.Agent(""))
	must(0, admin.Revoke(ctx, "ann", acl.Permissions{Write: []string{"*"}}))
	must(ann.bank.Forget(ctx, ann.agent, id))
	ann.recalls("secret", "secret thought")
}
