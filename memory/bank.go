package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// Config sets the tiers. A field left at zero has its value from Defaults.
type Config struct {
	// WorkingItems and WorkingSpan bound each agent's working memories, and
	// ShortTermItems and ShortTermSpan its short-term ones.
	WorkingItems, ShortTermItems int
	WorkingSpan, ShortTermSpan   time.Duration
	// ShortTermFrom and LongTermFrom are the least importance for those tiers.
	ShortTermFrom, LongTermFrom float64
	// PromoteAfter is how many recalls make any memory important.
	PromoteAfter int
	// HalfLife is that of a memory that was never recalled. Each recall adds as
	// much again. What has faded ranks lower, and is never dropped for it.
	HalfLife time.Duration
	// Collective is the namespace of that tier. It takes grants like any other.
	Collective string
	// Every is how often the agents that have used the bank are consolidated.
	// A negative one leaves it to Consolidate.
	Every time.Duration
	// Summariser, if set, writes a memory for each recurring pattern.
	Summariser Summariser
	// Logger hears of failures on the schedule.
	Logger *slog.Logger
}

// Defaults returns the settings that Open uses for those left out.
func Defaults() Config {
	return Config{
		WorkingItems: 7, WorkingSpan: 5 * time.Minute, ShortTermItems: 100, ShortTermSpan: 24 * time.Hour,
		ShortTermFrom: 0.3, LongTermFrom: 0.7, PromoteAfter: 3, HalfLife: 7 * 24 * time.Hour,
		Collective: "collective", Every: time.Hour, Logger: slog.New(slog.DiscardHandler),
	}
}

// Check returns what is wrong with c, or nil.
func (c Config) Check() error { return c.settle() }

func (c *Config) settle() (err error) {
	d := Defaults()
	c.WorkingItems, c.WorkingSpan = cmp.Or(c.WorkingItems, d.WorkingItems), cmp.Or(c.WorkingSpan, d.WorkingSpan)
	c.ShortTermItems, c.ShortTermSpan = cmp.Or(c.ShortTermItems, d.ShortTermItems), cmp.Or(c.ShortTermSpan, d.ShortTermSpan)
	c.ShortTermFrom, c.LongTermFrom = cmp.Or(c.ShortTermFrom, d.ShortTermFrom), cmp.Or(c.LongTermFrom, d.LongTermFrom)
	c.PromoteAfter, c.HalfLife = cmp.Or(c.PromoteAfter, d.PromoteAfter), cmp.Or(c.HalfLife, d.HalfLife)
	c.Every, c.Logger = cmp.Or(c.Every, d.Every), cmp.Or(c.Logger, d.Logger)
	switch {
	case min(c.WorkingItems, c.ShortTermItems) < 0 || max(c.WorkingItems, c.ShortTermItems) > limits.TierItems:
		return crdt.Invalid("the items in a tier", "must be from 1 to %d", limits.TierItems)
	case min(c.WorkingSpan, c.ShortTermSpan, c.HalfLife) < 0 || c.PromoteAfter < 0:
		return crdt.Invalid("a memory's span, half-life and recalls", "must not be negative")
	case !(0 < c.ShortTermFrom && c.ShortTermFrom <= c.LongTermFrom && c.LongTermFrom <= 1):
		return crdt.Invalid("the importance of the tiers", "must be from 0 to 1, and no more for short-term than for long-term")
	}
	c.Collective, err = crdt.Namespace(cmp.Or(c.Collective, d.Collective))
	return err
}

// Bank is the memory of the agents on one peer. It holds what stays local: working
// memories, and how often each memory was recalled. It is safe for concurrent use.
type Bank struct {
	peer   *peer.Peer
	config Config

	mu        sync.Mutex
	minds     map[delta.Author]*mind
	lastStamp int64

	stop     context.CancelFunc
	schedule sync.WaitGroup
}

// mind is what is local of one agent's memory.
type mind struct {
	name string
	// moving is held while memories enter or leave the bounded tiers.
	moving sync.Mutex
	// consolidating is held for a whole consolidation.
	consolidating sync.Mutex

	mu      sync.Mutex
	working []Memory // oldest first
	uses    map[string]use
}

type use struct {
	count int
	last  time.Time
}

// Open returns a bank for the agents of p. Close it before p.
func Open(p *peer.Peer, c Config) (*Bank, error) {
	if err := c.settle(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	b := &Bank{peer: p, config: c, minds: map[delta.Author]*mind{}, stop: stop}
	if c.Every > 0 {
		b.schedule.Go(func() { b.run(ctx) })
	}
	return b, nil
}

func (b *Bank) run(ctx context.Context) {
	for ticks := time.Tick(b.config.Every); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		err := b.forEach(func(a *peer.Agent, _ *mind) error {
			_, err := b.Consolidate(ctx, a, Consolidation{})
			return err
		})
		if err != nil && ctx.Err() == nil {
			b.config.Logger.Warn("consolidation failed, and lost nothing; the next one tries again", "error", err)
		}
	}
}

// Close stops the schedule, and promotes the important working memories. The rest
// of them end with the process.
func (b *Bank) Close() error {
	b.stop()
	b.schedule.Wait()
	return b.forEach(func(a *peer.Agent, m *mind) error {
		m.moving.Lock()
		defer m.moving.Unlock()
		_, err := b.retire(context.Background(), a, m, slices.DeleteFunc(m.snapshot(), func(x Memory) bool { return !b.important(m, &x) }))
		return err
	})
}

// forEach goes through the agents that have used the bank.
func (b *Bank) forEach(do func(*peer.Agent, *mind) error) (all error) {
	b.mu.Lock()
	minds := slices.Collect(maps.Values(b.minds))
	b.mu.Unlock()
	for _, m := range minds {
		a, err := b.peer.Agent(m.name)
		if err == nil && b.mindOf(a) == m {
			err = do(a, m)
		}
		if err != nil {
			all = errors.Join(all, fmt.Errorf("the memory of %s: %w", m.name, err))
		}
	}
	return all
}

func (b *Bank) mindOf(a *peer.Agent) *mind {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.minds[a.Key()] == nil {
		b.minds[a.Key()] = &mind{name: a.Name(), uses: map[string]use{}}
	}
	return b.minds[a.Key()]
}

// newID returns one word, which sorts after all that this bank has made before.
func (b *Bank) newID(now time.Time) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastStamp = max(b.lastStamp+1, now.UnixMicro())
	var random [5]byte
	_, _ = rand.Read(random[:]) // It does not fail.
	return fmt.Sprintf("m%014x%x", b.lastStamp, random)
}

func (m *mind) snapshot() []Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.working)
}

func (m *mind) useOf(id string) use {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.uses[id]
}

func (m *mind) recall(id string, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.uses[id] = use{m.uses[id].count + 1, now}
}

// release takes a memory out of the working tier, and if it is gone for good
// forgets its uses too.
func (m *mind) release(id string, gone bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.working = slices.DeleteFunc(m.working, func(x Memory) bool { return x.ID == id }); gone {
		delete(m.uses, id)
	}
}
