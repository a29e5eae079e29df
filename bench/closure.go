package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// closure declares a predicate of a file's triples transitive, and checks what is
// inferred against Warshall's algorithm. A file may state its whole closure, so it
// does that again without the triples that two others imply.
func closure(ctx context.Context, args []string, out io.Writer) error {
	if len(args) != 2 {
		return errors.New("usage: closure FILE PREDICATE, where FILE is as for triples")
	}
	given, err := readTriples(args[0])
	if err != nil {
		return err
	}
	predicate, objects := args[1], map[string][]string{}
	for _, t := range given {
		if t[1] == predicate && t[0] != t[2] {
			objects[t[0]] = append(objects[t[0]], t[2])
		}
	}
	if len(objects) == 0 {
		return fmt.Errorf("%s has no triple with the predicate %q", args[0], predicate)
	}
	sparse := slices.DeleteFunc(slices.Clone(given), func(t triple) bool {
		return t[1] == predicate && slices.ContainsFunc(objects[t[0]], func(via string) bool { return slices.Contains(objects[via], t[2]) })
	})
	return errors.Join(checkClosure(ctx, "as given", given, predicate, out), checkClosure(ctx, "without shortcuts", sparse, predicate, out))
}

func checkClosure(ctx context.Context, name string, given []triple, predicate string, out io.Writer) (err error) {
	p, err := openInMemory(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	admin, err := p.Agent("")
	if err != nil {
		return err
	}
	want, nodes := map[triple]bool{}, map[string]bool{}
	for _, t := range given {
		if _, err := admin.Do(ctx, namespace, t.add()); err != nil {
			return err
		}
		if t[2] = crdt.Normalize(t[2]); t[1] == predicate {
			want[t], nodes[t[0]], nodes[t[2]] = true, true, true
		}
	}
	stated := len(want)
	warshall(want, predicate, slices.Collect(maps.Keys(nodes)))
	if err := admin.SetRules(ctx, namespace, predicate, acl.Rules{Transitive: new(true)}); err != nil {
		return err
	}
	for _, pattern := range []func(string) peer.Pattern{
		func(node string) peer.Pattern { return peer.Pattern{Subject: node} },
		func(node string) peer.Pattern { return peer.Pattern{Object: node} },
	} {
		got := map[triple]bool{}
		for node := range nodes {
			q := pattern(node)
			q.Predicate, q.Limit = predicate, limits.GraphEdges
			found, err := admin.Match(ctx, q)
			if err != nil {
				return err
			}
			for _, e := range found.Facts {
				got[triple{e.Subject, e.Predicate, crdt.Normalize(e.Object)}] = true
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("%s: the graph gives %d facts, which are not the %d of the closure", name, len(got), len(want))
		}
	}
	_, err = fmt.Fprintf(out, "%s: %d stated and %d inferred, equal to the closure both by subject and by object\n", name, stated, len(want)-stated)
	return err
}

func warshall(holds map[triple]bool, predicate string, nodes []string) {
	for _, via := range nodes {
		for _, from := range nodes {
			if !holds[triple{from, predicate, via}] {
				continue
			}
			for _, to := range nodes {
				if holds[triple{via, predicate, to}] {
					holds[triple{from, predicate, to}] = true
				}
			}
		}
	}
}
