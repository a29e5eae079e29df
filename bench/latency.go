package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

const dimensions = 384

// latency times search, the graph and recall on large stores.
func latency(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("latency", flag.ExitOnError)
	facts := flags.Int("facts", 1_000_000, "facts to search and walk, or 0 for none")
	vectors := flags.Int("vectors", 100_000, "memories with vectors to recall from, or 0 for none")
	t := timer{table: tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	flags.IntVar(&t.queries, "queries", 1000, "queries of each kind")
	if _ = flags.Parse(args); flags.NArg() > 0 || min(*facts, *vectors, t.queries-1) < 0 { // It exits on an error.
		return errors.New("usage: latency [-facts N] [-vectors N] [-queries N]")
	}
	fmt.Fprintln(t.table, "query\tfirst, ms\tindex, MB\tmedian, ms\tp99, ms\tresults")
	var err error
	if *facts > 0 {
		err = onDisk(ctx, func(_ *memory.Bank, agent *peer.Agent) error { return t.facts(ctx, agent, *facts) })
	}
	if *vectors > 0 && err == nil {
		err = onDisk(ctx, func(bank *memory.Bank, agent *peer.Agent) error { return t.memories(ctx, bank, agent, *vectors) })
	}
	return errors.Join(err, t.table.Flush())
}

func onDisk(ctx context.Context, run func(*memory.Bank, *peer.Agent) error) error {
	dir, err := os.MkdirTemp("", "factmesh-bench-")
	if err != nil {
		return err
	}
	p, err := peer.Open(ctx, dir, peer.Offline())
	if err == nil {
		err = errors.Join(onBank(ctx, p, run), p.Close())
	}
	return errors.Join(err, os.RemoveAll(dir))
}

type timer struct {
	table   *tabwriter.Writer
	queries int
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

// time prints a row. The first query builds whatever index it lacks.
func (t *timer) time(name string, query func() (results int, _ error)) error {
	var took []time.Duration
	total, before, after := 0, liveHeap(), 0.0
	for i := range 1 + t.queries {
		start := time.Now()
		results, err := query()
		if err != nil {
			return err
		}
		if took, total = append(took, time.Since(start)), total+results; i == 0 {
			after = liveHeap()
		}
	}
	if total == 0 {
		return fmt.Errorf("%s found nothing", name)
	}
	ms := func(d time.Duration) string { return figure(milliseconds.of(d, 0)) }
	rest := slices.Sorted(slices.Values(took[1:]))
	_, err := fmt.Fprintf(t.table, "%s\t%s\t%.0f\t%s\t%s\t%d\n", name, ms(took[0]), max(after-before, 0), ms(rest[len(rest)/2]), ms(rest[len(rest)*99/100]), total/len(took))
	return err
}

// facts gives each subject three texts of about 60 bytes and two links, one of
// them to a node picked as unevenly as words are, which makes hubs.
func (t *timer) facts(ctx context.Context, agent *peer.Agent, n int) error {
	text := newProse(1)
	subjects := max(n/5, 1)
	node := func(i int) string { return fmt.Sprint("Project_", i%subjects) }
	var ops []crdt.Op
	for i := range n {
		f := crdt.Fact{Subject: node(i / 5), Predicate: []string{"has_status", "has_budget", "has_note", "depends_on", "owned_by"}[i%5]}
		switch i % 5 {
		case 3:
			f.Object = node(text.IntN(subjects))
		case 4:
			f.Object = node(int(text.ranks.Uint64()))
		default:
			f.Object = text.sentence(10)
		}
		if ops = append(ops, crdt.Write(f)); len(ops) == tripleBatch || i == n-1 {
			if _, err := agent.Batch(ctx, namespace, ops...); err != nil {
				return err
			}
			ops = nil
		}
	}
	search := func(query func() string) func() (int, error) {
		return func() (int, error) {
			found, err := agent.Search(ctx, peer.SearchQuery{Text: query()})
			return len(found.Facts), err
		}
	}
	anyNode := func() string { return node(text.IntN(subjects)) }
	return errors.Join(
		t.time("search, a name and a predicate", search(func() string { return anyNode() + " budget" })),
		t.time("search, 1 to 6 words", search(func() string { return text.sentence(1 + text.IntN(6)) })),
		t.time("search, words in a fifth and in all", search(func() string { return "project budget" })),
		t.time("neighbours, depth 2", func() (int, error) {
			g, err := agent.Neighbours(ctx, anyNode(), peer.Walk{Depth: 2})
			return len(g.Facts), err
		}),
		t.time("knowledge, depth 2", func() (int, error) {
			g, err := agent.Knowledge(ctx, anyNode(), peer.Scope{})
			return len(g.Facts), err
		}),
	)
}

// memories stores conversations of twenty turns, each with a random vector.
func (t *timer) memories(ctx context.Context, bank *memory.Bank, agent *peer.Agent, n int) error {
	text := newProse(2)
	vector := func() *crdt.Vector {
		v := &crdt.Vector{Model: "random", Values: make([]float32, dimensions)}
		for i := range v.Values {
			v.Values[i] = float32(text.NormFloat64())
		}
		return v
	}
	var writers errgroup.Group
	writers.SetLimit(64)
	for i := range n {
		note := memory.Note{Content: text.sentence(15), Conversation: fmt.Sprint(i / 20), Vector: vector()}
		writers.Go(func() error {
			_, err := bank.Store(ctx, agent, note)
			return err
		})
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	return t.time("recall, words and a vector", func() (int, error) {
		got, err := bank.Retrieve(ctx, agent, memory.Query{Text: text.sentence(5), Vector: vector()})
		return len(got.Memories), err
	})
}
