// A supervisor owns the status of a task, while its child agents can only append
// evidence. What a remote system says of the task is kept in a predicate of its
// own, so it informs the supervisor and never overwrites it.
//
//	go run ./examples/supervisor
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

const (
	tasks = "tasks"
	task  = "deploy-42"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "factmesh-supervisor")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	p, err := peer.Open(ctx, dir, peer.Name("supervisor"), peer.Offline())
	if err != nil {
		return err
	}
	defer p.Close()

	agents := map[string]*peer.Agent{}
	for _, name := range []string{"builder", "tester", "ci"} {
		if agents[name], err = p.Register(ctx, name, acl.Permissions{Write: []string{tasks}}); err != nil {
			return err
		}
	}
	supervisor, err := p.Agent("supervisor")
	if err != nil {
		return err
	}
	if err := errors.Join(
		supervisor.SetRules(ctx, tasks, "status", acl.Rules{Owner: new("supervisor")}),
		supervisor.SetRules(ctx, tasks, "evidence", acl.Rules{AppendOnly: new(true)}),
		supervisor.SetRules(ctx, tasks, "ci_status", acl.Rules{Owner: new("ci"), Strategy: &crdt.Strategy{Name: crdt.Freshest}}),
	); err != nil {
		return err
	}

	running, err := supervisor.Write(ctx, tasks, about("status", "running", "plan", 0), crdt.IfVersion(crdt.None))
	if err != nil {
		return err
	}
	for _, report := range []struct {
		by, key string
		fact    crdt.Fact
	}{
		{"builder", "build-1", about("evidence", "passed", "build.log", 5)},
		{"builder", "build-1", about("evidence", "passed", "build.log", 5)}, // A retry adds nothing.
		{"tester", "test-1", about("evidence", "passed", "test.log", 9)},    // An equal text does.
		{"ci", "", about("ci_status", "green", "pipeline", 10)},
		{"tester", "", about("status", "done", "test.log", 11)},
	} {
		_, err := agents[report.by].Write(ctx, tasks, report.fact, crdt.IdempotencyKey(report.key))
		if errors.Is(err, acl.ErrOwned) {
			fmt.Println(report.by, "is refused:", err)
		} else if err != nil {
			return err
		}
	}

	// The version makes sure that no other run of the supervisor has moved the task on.
	if _, err := supervisor.Write(ctx, tasks, about("status", "done", "review", 12), crdt.IfVersion(running.Version)); err != nil {
		return err
	}
	rows, err := supervisor.Get(ctx, tasks, task, "")
	for _, row := range rows {
		fmt.Printf("%s: %s, by %s from %s at %s\n", row.Predicate, row.Object, row.Agent, row.Source, row.ObservedAt.Format("15:04"))
	}
	return err
}

// about returns a fact about the task, observed some minutes into its run.
func about(predicate, value, source string, minute int) crdt.Fact {
	return crdt.Fact{
		Subject: task, Predicate: predicate, Object: value,
		Source: source, Task: task, ObservedAt: time.Date(2025, 1, 31, 9, minute, 0, 0, time.UTC),
	}
}
