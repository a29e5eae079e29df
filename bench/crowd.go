package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"text/tabwriter"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
)

// crowdOrders is how many shuffles of the answers are scored. A file has no times,
// so its order is as arbitrary as any, and one order alone decides every tie.
const crowdOrders = 40

// crowd writes a crowd's answers as rival claims, and prints how often each
// strategy reads as the truth.
func crowd(ctx context.Context, args []string, out io.Writer) error {
	if len(args) != 2 {
		return errors.New("usage: crowd ANSWERS TRUTH, two CSV files with headers: question, source and answer; and question and truth")
	}
	set, err := readCrowd(args[0], args[1])
	if err != nil {
		return err
	}
	m, leader := set.majority(), set.answers[0].source
	filed, err := set.score(ctx, leader)
	if err != nil {
		return err
	}
	shuffled, random := map[string][]float64{}, rand.New(rand.NewPCG(1, 1))
	for range crowdOrders {
		random.Shuffle(len(set.answers), reflect.Swapper(set.answers))
		scores, err := set.score(ctx, leader)
		if err != nil {
			return err
		}
		for name, s := range scores {
			shuffled[name] = append(shuffled[name], s.right)
		}
	}

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "strategy\tin file order\tundecided\tmean of %d shuffles\tleast\tmost\n", crowdOrders)
	for _, name := range crdt.Strategies() {
		sum := 0.0
		for _, right := range shuffled[name] {
			sum += right
		}
		fmt.Fprintf(table, "%s\t%.3f\t%.3f\t%.3f\t%.3f\t%.3f\n", name, filed[name].right, filed[name].undecided,
			sum/crowdOrders, slices.Min(shuffled[name]), slices.Max(shuffled[name]))
	}
	fmt.Fprintf(table, "\n%d answers, %d questions with a known truth, %d of them tied.\n", len(set.answers), len(set.truth), m.ties)
	fmt.Fprintf(table, "A plain majority, with a tie going to the latest answer: %.3f; to the earliest: %.3f; by lot: %.3f.\n", m.latest, m.earliest, m.byLot)
	return table.Flush()
}

type crowdScore struct{ right, undecided float64 }

// score writes the answers in their present order, and reads them under each
// strategy. The data ranks nobody, so the caller names the source with authority.
func (set *crowdSet) score(ctx context.Context, leader string) (scores map[string]crowdScore, err error) {
	p, agents, err := set.load(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	admin, err := p.Agent("")
	if err != nil {
		return nil, err
	}
	scores = map[string]crowdScore{}
	for _, name := range crdt.Strategies() {
		strategy := &crdt.Strategy{Name: name}
		if name == crdt.ByAuthority {
			strategy.Authority = []string{agents[leader].Name()}
		}
		if err := admin.SetRules(ctx, namespace, "", acl.Rules{Strategy: strategy}); err != nil {
			return nil, err
		}
		right, undecided, err := set.accuracy(ctx, admin)
		if err != nil {
			return nil, err
		}
		scores[name] = crowdScore{right, undecided}
	}
	return scores, nil
}

// baseline is the accuracy of a majority under each way to break a tie.
type baseline struct {
	latest, earliest, byLot float64
	ties                    int
}

// majority counts the answers without the library. A source's last answer to a
// question is its vote.
func (set *crowdSet) majority() (b baseline) {
	votes := map[string][]answer{}
	for _, a := range set.answers {
		votes[a.question] = append(slices.DeleteFunc(votes[a.question], func(x answer) bool { return x.source == a.source }), a)
	}
	share := 1 / float64(len(set.truth))
	for question, truth := range set.truth {
		counts, most := map[string]int{}, 0
		for _, a := range votes[question] {
			counts[a.value]++
			most = max(most, counts[a.value])
		}
		maps.DeleteFunc(counts, func(_ string, count int) bool { return count < most })
		if len(counts) > 1 {
			b.ties++
		}
		if counts[truth] == 0 {
			continue
		}
		leading := slices.DeleteFunc(votes[question], func(a answer) bool { return counts[a.value] == 0 })
		if b.byLot += share / float64(len(counts)); leading[0].value == truth {
			b.earliest += share
		}
		if leading[len(leading)-1].value == truth {
			b.latest += share
		}
	}
	return b
}
