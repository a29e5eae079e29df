package peer_test

import (
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func TestRivalClaimsResolveAlikeWhateverTheTiming(t *testing.T) {
	const why = `"$150,000" from writer (confidence 0.9) beats "$100,000" from research (confidence 0.8) because its confidence is higher`
	for _, partitioned := range []bool{false, true} {
		for _, writerFirst := range []bool{false, true} {
			t.Run(fmt.Sprintf("partitioned=%v/writerFirst=%v", partitioned, writerFirst), func(t *testing.T) {
				t.Parallel()
				ctx := t.Context()
				a := open(t, t.TempDir())
				research := must(a.Register(ctx, "research", everything))
				b, writer := join(t, a, "writer", acl.Permissions{Read: []string{"*"}, Write: []string{"facts/*"}})
				heal := func() {}
				if partitioned {
					heal = cut(a, b)
				}
				write := []func() crdt.Result{
					func() crdt.Result {
						return must(research.Write(ctx, "facts", fact("Project_Alpha", "has_budget", "$100,000", 0.8)))
					},
					func() crdt.Result {
						return must(writer.Write(ctx, "facts", fact("Project_Alpha", "has_budget", "$150,000", 0.9)))
					},
				}
				want := crdt.Resolution{Action: crdt.Supersede, Rationale: why}
				if writerFirst {
					write[0], write[1], want.Action = write[1], write[0], crdt.KeepExisting
				}
				if first := write[0](); !first.Won || first.Conflict {
					t.Errorf("the first write met a conflict: %+v", first)
				}
				if !partitioned {
					converge(t, a, b)
				}
				second := write[1]()
				if !partitioned && (!second.Conflict || second.Won == writerFirst || second.Resolution != want || second.Current.Object != "$150,000") {
					t.Errorf("the second write's result is %+v", second)
				}
				heal()
				converge(t, a, b)

				for _, agent := range []*peer.Agent{research, writer} {
					rows := must(agent.Read(ctx, "facts", "Project_Alpha budget"))
					if len(rows) != 1 || rows[0].Object != "$150,000" || len(rows[0].Rivals) != 1 ||
						rows[0].Rivals[0].Object != "$100,000" || rows[0].Rivals[0].Rationale != why {
						t.Errorf("%s reads %+v", agent.Name(), rows)
					}
				}
				_, err := writer.Write(ctx, "entities", fact("Project_Alpha", "is_a", "project"))
				if denied := new(acl.DeniedError); !errors.As(err, &denied) || denied.Namespace != "entities" {
					t.Errorf("a write to entities gave %v", err)
				}
			})
		}
	}
}

func TestADryRunGivesTimesAsAWriteDoes(t *testing.T) {
	t.Parallel()
	ctx, a := t.Context(), must(open(t, t.TempDir(), peer.Offline()).Agent(""))
	f := fact("s", "p", "o")
	f.ObservedAt = time.Date(2020, 1, 1, 9, 0, 0, 0, time.FixedZone("", 7200))
	f.ExpiresAt = f.ObservedAt.AddDate(1000, 0, 0)
	dry, wet := must(a.CheckConflict(ctx, "n", f)).Current.Provenance, must(a.Write(ctx, "n", f)).Current.Provenance
	if !reflect.DeepEqual(dry, wet) {
		t.Errorf("the dry run gave %+v, and the write %+v", dry, wet)
	}
}
