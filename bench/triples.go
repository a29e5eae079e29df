package main

import (
	"context"
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

// tripleBatch is the number of triples in one write, and in one page read.
const tripleBatch = 1_000

// triple is a subject, a predicate and an object.
type triple [3]string

func (t triple) add() crdt.Op {
	return crdt.Add(crdt.Fact{Subject: t[0], Predicate: t[1], Object: t[2]})
}

func (t triple) compare(other triple) int { return slices.Compare(t[:], other[:]) }

// triples adds the triples of a file on one peer, joins a second, and checks
// that it reads exactly the distinct ones.
func triples(ctx context.Context, args []string, out io.Writer) (err error) {
	if len(args) != 1 {
		return errors.New("usage: triples FILE, where FILE has no header, and a subject, predicate and object on each line, with tabs between")
	}
	given, err := readTriples(args[0])
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "factmesh-bench-")
	if err != nil {
		return err
	}
	c := &factmeshCluster{dir: dir}
	defer func() { err = errors.Join(err, c.close(), os.RemoveAll(dir)) }()
	if err := c.populate(ctx, shape{peers: 1}); err != nil {
		return err
	}

	start := time.Now()
	for batch := range slices.Chunk(given, tripleBatch) {
		ops := make([]crdt.Op, len(batch))
		for i, t := range batch {
			ops[i] = t.add()
		}
		if _, err := c.agents[0][0].Batch(ctx, namespace, ops...); err != nil {
			return err
		}
	}
	added := time.Now()
	if err := c.join(ctx); err != nil {
		return err
	}
	joined := time.Now()
	got, err := listTriples(ctx, c.agents[1][0])
	if err != nil {
		return err
	}
	listed := time.Now()

	want := slices.Compact(slices.SortedFunc(slices.Values(given), triple.compare))
	if slices.SortFunc(got, triple.compare); !slices.Equal(got, want) {
		return fmt.Errorf("the second peer reads %d triples, which are not the %d distinct ones added", len(got), len(want))
	}
	ms := func(from, to time.Time) string { return figure(milliseconds.of(to.Sub(from), 0)) }
	_, err = fmt.Fprintf(out, "%d triples, %d distinct, %d read back on the second peer (digest %.8x)\nadd %s ms, join %s ms, read %s ms\n",
		len(given), len(want), len(got), sha256.Sum256(fmt.Appendf(nil, "%q", got)), ms(start, added), ms(added, joined), ms(joined, listed))
	return err
}

// readTriples returns a file's triples, with names as a peer would store them.
func readTriples(path string) (all []triple, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := csv.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	reader.Comma, reader.FieldsPerRecord = '\t', len(triple{})
	for {
		fields, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF) && len(all) == 0:
			return nil, fmt.Errorf("%s holds no triples", path)
		case errors.Is(err, io.EOF):
			return all, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w; each line needs three fields with tabs between, quoted as in CSV if at all", path, err)
		}
		t := triple{crdt.Normalize(fields[0]), crdt.Normalize(fields[1]), fields[2]}
		if _, err := crdt.Prepare([]crdt.Op{t.add()}); err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("%s, line %d: %w", path, line, err)
		}
		all = append(all, t)
	}
}

func listTriples(ctx context.Context, agent *peer.Agent) (all []triple, _ error) {
	query := peer.Query{Namespace: namespace, Limit: tripleBatch}
	for {
		page, err := agent.List(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, row := range page.Facts {
			all = append(all, triple{row.Subject, row.Predicate, row.Object})
		}
		if query.Cursor = page.Next; page.Next == "" {
			return all, nil
		}
	}
}
