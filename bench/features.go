package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
	"github.com/factmesh/factmesh/serve"
)

// feature is one thing that users do, through each interface that offers it. In
// http and cli, # stands for the number of the try, so that each has its own target,
// and ~ for the working folder.
type feature struct {
	name string
	// before readies a try, off the clock.
	before, lib func(try string) error
	http, cli   string
}

const featureTries = 3

// features times every feature on a small store and on one a thousand times as large.
func features(ctx context.Context, args []string, out io.Writer) (err error) {
	flags := flag.NewFlagSet("features", flag.ExitOnError)
	only := flags.String("only", "", "just the features that match this `expression`")
	size := flags.Int("size", 1000, "the large store's agents and namespaces; it has 100 times as many facts")
	_ = flags.Parse(args) // It exits on an error.
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	w, err := newWorkshop(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.close()) }()
	var names []string
	cells := map[string]string{}
	for _, n := range []int{1, max(1, *size)} {
		err := withStore(ctx, w, n, func(s *store) error {
			for _, f := range s.features(ctx) {
				if !chosen.MatchString(f.name) {
					continue
				}
				times, err := s.time(ctx, f)
				if err != nil {
					return fmt.Errorf("%s: %w", f.name, err)
				}
				if cells[f.name] == "" {
					names = append(names, f.name)
				}
				cells[f.name] += times
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "median ms\tsmall: Go\tHTTP\tCLI\tlarge: Go\tHTTP\tCLI")
	for _, name := range names {
		fmt.Fprintln(table, name+cells[name])
	}
	return table.Flush()
}

// store is one peer that a program, HTTP and the command line all reach.
type store struct {
	workshop
	*peer.Peer
	admin *peer.Agent
	bank  *memory.Bank
	api   *daemon
	// midway is a time when the hot slot had half of its writes.
	midway time.Time
}

func withStore(ctx context.Context, w workshop, n int, f func(*store) error) (err error) {
	s := &store{workshop: w, api: new(daemon)}
	if s.Peer, err = peer.Open(ctx, filepath.Join(w.dir, fmt.Sprint("store", n))); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	server, err := serve.Start(ctx, s.Peer, serve.Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	var errs [3]error
	s.api.URL = server.URL()
	s.api.Token, errs[0] = peer.LocalToken(s.Dir(), "")
	s.admin, errs[1] = s.Agent("")
	s.bank, errs[2] = memory.Open(s.Peer, memory.Defaults())
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	if err := s.fill(ctx, n); err != nil {
		return err
	}
	return f(s)
}

// fill makes n namespaces, n agents that disagree on one slot and each propose a
// record, 100n facts, a slot written 20n times, 2n memories, and a value of n kB.
func (s *store) fill(ctx context.Context, n int) (err error) {
	do := func(_ any, failed error) { err = cmp.Or(err, failed) }
	do(nil, s.admin.SetRules(ctx, "register", "", acl.Rules{Governed: new(true)}))
	do(nil, s.admin.SetConsistency(ctx, "rooms", acl.Locked))
	var agents []*peer.Agent
	for i := 0; i < n && err == nil; i++ {
		agent, failed := s.Register(ctx, fmt.Sprint("agent", i), acl.Permissions{Write: []string{"poll", "register", fmt.Sprint("own/", i)}})
		agents, err = append(agents, agent), failed
	}
	for i := 0; i < n && err == nil; i++ {
		do(agents[i].Write(ctx, "poll", crdt.Fact{Subject: "s", Predicate: "p", Object: fmt.Sprint("answer ", i%7), Confidence: new(float64(i%10) / 10)}))
		do(agents[i].Write(ctx, "register", crdt.Fact{Subject: fmt.Sprint("decision ", i), Predicate: "p", Object: "yes", Source: "minutes"}))
		do(agents[i].Write(ctx, fmt.Sprint("own/", i), crdt.Fact{Subject: "s", Predicate: "p", Object: "o"}))
		var ops, hot []crdt.Op
		for j := 100 * i; j < 100*(i+1); j++ {
			ops = append(ops, crdt.Add(crdt.Fact{Subject: fmt.Sprint("node", j), Predicate: "links_to", Object: fmt.Sprint("node", j/10)}))
		}
		for j := range 20 {
			hot = append(hot, crdt.Write(crdt.Fact{Subject: "s", Predicate: "p", Object: fmt.Sprint(i, ".", j)}))
		}
		do(s.admin.Batch(ctx, "facts", ops...))
		do(s.admin.Batch(ctx, "hot", hot...))
		for j := range 2 {
			do(s.bank.Store(ctx, s.admin, memory.Note{Content: fmt.Sprintf("Ticket %d of team %d was about invoice %d", 2*i+j, i%13, 7919*i+j)}))
		}
		if i == n/2 {
			s.midway = time.Now()
		}
	}
	do(s.admin.Write(ctx, "long", crdt.Fact{Subject: "s", Predicate: "p", Object: strings.Repeat("word ", 200*min(n, 1000))}))
	do(nil, s.command(ctx, s.Dir(), "export", "--force", "--namespace", "facts", filepath.Join(s.dir, "facts.csv")))
	return err
}

// time returns a cell for each interface.
func (s *store) time(ctx context.Context, f feature) (cells string, _ error) {
	fill := func(text, try string) string { return strings.NewReplacer("#", try, "~", s.dir).Replace(text) }
	ways := []func(string) error{f.lib, nil, nil}
	if f.http != "" {
		ways[1] = func(try string) error {
			for request := range strings.SplitSeq(fill(f.http, try), " & ") {
				route, body, _ := strings.Cut(request, " ")
				if err := s.api.ask(ctx, route, body, ""); err != nil {
					return err
				}
			}
			return nil
		}
	}
	if f.cli != "" {
		ways[2] = func(try string) error { return s.command(ctx, s.Dir(), strings.Fields(fill(f.cli, try))...) }
	}
	for i, way := range ways {
		if way == nil {
			cells += "\t-"
			continue
		}
		times := make([]time.Duration, featureTries)
		for j := range times {
			try, err := strconv.Itoa(i*featureTries+j), error(nil)
			if f.before != nil {
				err = f.before(try)
			}
			if err == nil {
				times[j], err = timed(func() error { return way(try) })
			}
			if err != nil {
				return "", err
			}
		}
		cells += "\t" + figure(milliseconds.of(median(times), 1))
	}
	return cells, nil
}
