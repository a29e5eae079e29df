package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/factmesh/factmesh/embeddings"
	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

// dialogue is one sample of LoCoMo: sessions of turns, and questions about them.
type dialogue struct {
	Conversation map[string]json.RawMessage
	QA           []struct {
		Question string
		Evidence []string
		Category int
	}
}

// adversarial is the category of the questions that have no answer.
const adversarial = 5

var turnID = regexp.MustCompile(`D\d+:\d+`)

// recall stores each turn of a LoCoMo file as a memory, and prints how many of the
// turns that answer a question are among the ten retrieved for it.
func recall(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("recall", flag.ExitOnError)
	endpoint := flags.String("embeddings", "", "also use vectors from the OpenAI-compatible endpoint at this `URL`")
	model := flags.String("model", "all-MiniLM-L6-v2", "the `name` of its model")
	bare := flags.Bool("bare", false, "store only the speaker and text: no conversation and no time")
	if _ = flags.Parse(args); flags.NArg() != 1 { // It exits on an error.
		return errors.New("usage: recall [-embeddings URL [-model NAME]] [-bare] FILE, where FILE is JSON as LoCoMo's")
	}
	var opts []peer.Option
	if *endpoint != "" {
		client, err := embeddings.New(*endpoint, *model, "")
		if err != nil {
			return err
		}
		opts = append(opts, peer.WithEmbedder(client))
	}
	var dialogues []dialogue
	data, err := os.ReadFile(flags.Arg(0))
	if err == nil {
		err = json.Unmarshal(data, &dialogues)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flags.Arg(0), err)
	}
	shares := map[string][]float64{}
	for i, d := range dialogues {
		err := withBank(ctx, opts, func(bank *memory.Bank, agent *peer.Agent) error {
			return d.ask(ctx, bank, agent, *bare, func(category int, share float64) {
				for _, group := range []string{"all", fmt.Sprint("category ", category), fmt.Sprint("dialogue ", i+1)} {
					shares[group] = append(shares[group], share)
				}
			})
		})
		if err != nil {
			return fmt.Errorf("dialogue %d: %w", i+1, err)
		}
	}
	if len(shares) == 0 {
		return fmt.Errorf("%s has no question whose evidence is among its turns", flags.Arg(0))
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tquestions\trecall@10\thit@10")
	for _, group := range slices.Sorted(maps.Keys(shares)) {
		var recalled, hit float64
		for _, share := range shares[group] {
			if recalled += share; share > 0 {
				hit++
			}
		}
		n := float64(len(shares[group]))
		fmt.Fprintf(table, "%s\t%.0f\t%.3f\t%.3f\n", group, n, recalled/n, hit/n)
	}
	return table.Flush()
}

var errTextOnly = errors.New("the embeddings endpoint failed, so the figures would not be with vectors")

// ask stores the turns, and tells score what share of each question's evidence came back.
func (d *dialogue) ask(ctx context.Context, bank *memory.Bank, agent *peer.Agent, bare bool, score func(category int, share float64)) error {
	ids, err := d.store(ctx, bank, agent, bare)
	if err != nil {
		return err
	}
	for _, q := range d.QA {
		evidence := map[string]bool{}
		for _, turn := range turnID.FindAllString(fmt.Sprint(q.Evidence), -1) {
			if ids[turn] != "" {
				evidence[ids[turn]] = true
			}
		}
		if q.Category == adversarial || len(evidence) == 0 {
			continue
		}
		got, err := bank.Retrieve(ctx, agent, memory.Query{Text: q.Question})
		if err != nil {
			return err
		}
		if got.TextOnly {
			return errTextOnly
		}
		right := slices.DeleteFunc(got.Memories, func(m memory.Recalled) bool { return !evidence[m.ID] })
		score(q.Category, float64(len(right))/float64(len(evidence)))
	}
	return nil
}

// store returns the ID of each turn's memory.
func (d *dialogue) store(ctx context.Context, bank *memory.Bank, agent *peer.Agent, bare bool) (map[string]string, error) {
	ids := map[string]string{}
	for n := 1; d.Conversation[fmt.Sprint("session_", n)] != nil; n++ {
		session := fmt.Sprint("session_", n)
		var when string
		var turns []struct {
			Speaker, Text string
			ID            string `json:"dia_id"`
			Caption       string `json:"blip_caption"`
		}
		if err := errors.Join(json.Unmarshal(d.Conversation[session], &turns), json.Unmarshal(d.Conversation[session+"_date_time"], &when)); err != nil {
			return nil, fmt.Errorf("%s: %w", session, err)
		}
		at, err := time.Parse("3:04 pm on 2 January, 2006", when)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", session, err)
		}
		for _, t := range turns {
			note := memory.Note{Content: t.Speaker + ": " + t.Text + " " + t.Caption}
			if !bare {
				note.Conversation, note.OccurredAt = session, at
			}
			stored, err := bank.Store(ctx, agent, note)
			if err != nil {
				return nil, err
			}
			if ids[t.ID] = stored.ID; stored.TextOnly {
				return nil, errTextOnly
			}
		}
	}
	return ids, nil
}
