package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/factmesh/factmesh/memory"
	"github.com/factmesh/factmesh/peer"
)

const (
	simulatedDays = 30
	// A day's memories come in its first hours, in numbers that fill both bounded tiers.
	notesPerDay = 400
	noteEvery   = 30 * time.Second
)

// days lives a month on a simulated clock, with one consolidation a day, and
// prints how many of the important memories can still be recalled.
func days(ctx context.Context, args []string, out io.Writer) error {
	if len(args) > 0 {
		return errors.New("usage: days")
	}
	return liveFor(ctx, simulatedDays, out)
}

func liveFor(ctx context.Context, days int, out io.Writer) error {
	var elapsed atomic.Int64
	start, defaults := time.Now(), memory.Defaults()
	clock := peer.WithClock(func() time.Time { return start.Add(time.Duration(elapsed.Load())) })
	return withBank(ctx, []peer.Option{clock}, func(bank *memory.Bank, agent *peer.Agent) error {
		text, important, most := newProse(1), map[string]string{}, map[memory.Tier]int{}
		for day := range days {
			elapsed.Store(int64(day) * int64(24*time.Hour))
			for range notesPerDay {
				elapsed.Add(int64(noteEvery))
				// Half begin in a bounded tier whatever their importance.
				note := memory.Note{Content: text.sentence(12), Importance: new(text.Float64())}
				note.Tier = []memory.Tier{"", "", memory.Working, memory.ShortTerm}[text.IntN(4)]
				stored, err := bank.Store(ctx, agent, note)
				if err != nil {
					return err
				}
				if *note.Importance >= defaults.LongTermFrom {
					important[stored.ID] = note.Content
				}
				for _, tier := range []memory.Tier{memory.Working, memory.ShortTerm} {
					held, err := bank.Holding(ctx, agent, tier)
					if err != nil {
						return err
					}
					most[tier] = max(most[tier], len(held))
				}
			}
			elapsed.Store(int64(day+1) * int64(24*time.Hour))
			if _, err := bank.Consolidate(ctx, agent, memory.Consolidation{}); err != nil {
				return err
			}
		}
		recalled := 0
		for id, content := range important {
			got, err := bank.Retrieve(ctx, agent, memory.Query{Text: strings.Join(strings.Fields(content)[:4], " ")})
			if err != nil {
				return err
			}
			if slices.ContainsFunc(got.Memories, func(m memory.Recalled) bool { return m.ID == id }) {
				recalled++
			}
		}
		_, err := fmt.Fprintf(out, "%d days, %d memories, %d of them important\n"+
			"%d of those (%.1f%%) are in the top ten for a third of their words\n"+
			"most held at once: working %d of %d, short-term %d of %d\n",
			days, days*notesPerDay, len(important), recalled, 100*float64(recalled)/float64(len(important)),
			most[memory.Working], defaults.WorkingItems, most[memory.ShortTerm], defaults.ShortTermItems)
		return err
	})
}
