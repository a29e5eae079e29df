package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
)

// folds is how many parts the questions are cut into. Each in turn gets feedback.
const folds = 5

// learn gives feedback on a fifth of a crowd's questions, and prints the errors on
// the rest with and without learning.
func learn(ctx context.Context, args []string, out io.Writer) error {
	if len(args) != 2 {
		return errors.New("usage: learn ANSWERS TRUTH, with files as for crowd")
	}
	set, err := readCrowd(args[0], args[1])
	if err != nil {
		return err
	}
	if len(set.truth) < folds {
		return fmt.Errorf("%s needs at least %d questions", args[1], folds)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "errors, with feedback on\tdefault\tmajority\tlearned")
	var mean [3]float64
	for fold := range folds {
		wrong, err := set.holdOut(ctx, fold)
		if err != nil {
			return err
		}
		for i := range mean {
			mean[i] += wrong[i] / folds
		}
		fmt.Fprintf(table, "fifth %d\t%.3f\t%.3f\t%.3f\n", fold+1, wrong[0], wrong[1], wrong[2])
	}
	fmt.Fprintf(table, "mean\t%.3f\t%.3f\t%.3f\n", mean[0], mean[1], mean[2])
	return table.Flush()
}

// holdOut returns the share of the questions outside one fold that read wrong: by
// default, by a majority with ties settled by lot, and by what the fold taught.
func (set *crowdSet) holdOut(ctx context.Context, fold int) (wrong [3]float64, err error) {
	p, _, err := set.load(ctx)
	if err != nil {
		return wrong, err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	judge, err := p.Agent("")
	if err != nil {
		return wrong, err
	}
	rest := &crowdSet{set.answers, maps.Clone(set.truth)}
	var taught []string
	for i, question := range slices.Sorted(maps.Keys(set.truth)) {
		if i%folds == fold {
			taught = append(taught, question)
			delete(rest.truth, question)
		}
	}
	before, _, err := rest.accuracy(ctx, judge)
	if err != nil {
		return wrong, err
	}
	for _, question := range taught {
		if !slices.ContainsFunc(set.answers, func(a answer) bool { return a.question == question }) {
			continue
		}
		if _, err := judge.Feedback(ctx, namespace, question, crowdPredicate, set.truth[question], true); err != nil {
			return wrong, err
		}
	}
	if err := judge.SetRules(ctx, namespace, "", acl.Rules{Strategy: &crdt.Strategy{Name: crdt.Learned}}); err != nil {
		return wrong, err
	}
	after, _, err := rest.accuracy(ctx, judge)
	return [3]float64{1 - before, 1 - rest.majority().byLot, 1 - after}, err
}
