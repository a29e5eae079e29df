package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

// crowdPredicate holds the answers. The subject is the question.
const crowdPredicate = "answer"

// crowdSet is many sources' answers to the same questions, and the true ones.
type crowdSet struct {
	answers []answer // in the order of the file
	truth   map[string]string
}

type answer struct{ question, source, value string }

// readCrowd reads a file of question, source and answer, and one of question and
// truth. Both are CSV with a header.
func readCrowd(answersPath, truthPath string) (*crowdSet, error) {
	set := &crowdSet{truth: map[string]string{}}
	err := readRecords(answersPath, 3, func(f []string) error {
		a := answer{crdt.Normalize(f[0]), f[1], f[2]}
		set.answers = append(set.answers, a)
		_, err := crdt.Prepare([]crdt.Op{a.write()})
		return err
	})
	if err != nil {
		return nil, err
	}
	return set, readRecords(truthPath, 2, func(f []string) error {
		set.truth[crdt.Normalize(f[0])] = f[1]
		return nil
	})
}

// readRecords passes each record but the header to take.
func readRecords(path string, fields int, take func([]string) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := csv.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	reader.FieldsPerRecord = fields
	for read := 0; ; read++ {
		record, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF) && read < 2:
			return fmt.Errorf("%s holds no records after its header", path)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w; each line needs %d fields with commas between", path, err, fields)
		case read == 0:
			continue
		}
		if err := take(record); err != nil {
			line, _ := reader.FieldPos(0)
			return fmt.Errorf("%s, line %d: %w", path, line, err)
		}
	}
}

func (a answer) write() crdt.Op {
	return crdt.Write(crdt.Fact{Subject: a.question, Predicate: crowdPredicate, Object: a.value})
}

// load opens a peer in memory, with an agent for each source, and writes the
// answers in order. The caller closes it.
func (set *crowdSet) load(ctx context.Context) (p *peer.Peer, agents map[string]*peer.Agent, err error) {
	p, err = openInMemory(ctx)
	if err != nil {
		return nil, nil, err
	}
	agents = map[string]*peer.Agent{}
	for _, a := range set.answers {
		if agents[a.source] == nil {
			agents[a.source], err = p.Register(ctx, fmt.Sprint("source-", len(agents)), mayWrite)
		}
		if err == nil {
			_, err = agents[a.source].Do(ctx, namespace, a.write())
		}
		if err != nil {
			return nil, nil, errors.Join(err, p.Close())
		}
	}
	return p, agents, nil
}

// accuracy is the share of the questions with a known truth that read as that
// and nothing else. A dispute, or several values, is not a right answer.
func (set *crowdSet) accuracy(ctx context.Context, reader *peer.Agent) (right, undecided float64, _ error) {
	for question, truth := range set.truth {
		rows, err := reader.Get(ctx, namespace, question, crowdPredicate)
		switch {
		case err != nil:
			return 0, 0, err
		case len(rows) != 1 || rows[0].Dispute != "":
			undecided++
		case rows[0].Object == truth:
			right++
		}
	}
	return right / float64(len(set.truth)), undecided / float64(len(set.truth)), nil
}
