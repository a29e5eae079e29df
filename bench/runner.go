package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

const (
	// settleTime lets new peers meet, and gossipsub's first heartbeat pass.
	settleTime = 1200 * time.Millisecond
	// runTimeout bounds the timed part of a run.
	runTimeout = time.Minute
	// untimedTimeout bounds the rest: starting, loading and reading back.
	untimedTimeout = 5 * time.Minute
	// maxScale makes the largest row ten million facts.
	maxScale = 100
)

// runner measures rows.
type runner struct {
	runs            int
	scale           float64
	rival, floor    bool
	settle, timeout time.Duration
	progress        io.Writer
}

// side is one system's runs of a row.
type side struct {
	system  system
	shape   shape
	runs    int
	times   []time.Duration
	expired bool
}

// measure lets the sides take turns at a row, so that a slow spell of the
// machine falls on all of them.
func (r runner) measure(ctx context.Context, row row) (result, error) {
	facts := generate(max(2, int(float64(row.facts)*r.scale)))
	ours, rival := &side{system: factmesh{}, shape: row.shape, runs: r.runs}, &side{system: row.rival, shape: row.shape}
	bare, least := &side{system: row.bare, shape: row.shape}, &side{system: floor{}, shape: floor{}.grouped(row.shape)}
	if r.floor && row.floored {
		least.runs = r.runs
	}
	if r.rival {
		if rival.runs = r.runs; row.slow {
			rival.runs = 1
		}
		if row.bare != nil {
			bare.runs = r.runs
		}
	}
	for run := range r.runs {
		for _, s := range []*side{ours, rival, bare, least} {
			if run >= s.runs || s.expired {
				continue
			}
			name, _, _ := strings.Cut(s.system.String(), ":")
			took, err := r.once(ctx, row.work, s, facts)
			if s.expired = s == rival && errors.Is(err, errTimeout); err != nil && !s.expired {
				return result{}, fmt.Errorf("%s on %s: %w", row.name, name, err)
			}
			s.times = append(s.times, took)
			fmt.Fprintf(r.progress, "%s, run %d, %s: %s %s%s\n", row.name, run+1, name,
				figure(row.unit.of(took, len(facts))), row.unit, when(s.expired, " (timed out)"))
		}
	}

	res := result{Name: row.name, Unit: row.unit, Facts: len(facts), Runs: r.runs, RivalRuns: len(rival.times), LowerBound: rival.expired}
	value := func(s *side) float64 {
		if len(s.times) == 0 {
			return 0
		}
		res.systems = append(res.systems, s.system)
		return row.unit.of(median(s.times), len(facts))
	}
	res.Ours, res.Rival, res.Bare, res.Floor = value(ours), value(rival), value(bare), value(least)
	if r.rival {
		res.Ratio = float64(median(rival.times)) / float64(median(ours.times))
	}
	if r.rival && res.Floor > 0 {
		res.FloorRatio = float64(median(rival.times)) / float64(median(least.times))
	}
	return res, nil
}

// once runs a row on a fresh cluster, and checks what that then holds.
func (r runner) once(ctx context.Context, work workload, s *side, facts []fact) (took time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout+untimedTimeout)
	defer cancel()
	dir, err := os.MkdirTemp("", "factmesh-bench-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	c, err := s.system.start(ctx, dir, s.shape)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	if s.shape.peers > 1 {
		time.Sleep(r.settle)
	}
	t := &trial{cluster: c, shape: s.shape, facts: facts, timeout: r.timeout}
	if took, err = work(ctx, t); err != nil {
		return took, err
	}
	return took, t.verify(ctx)
}
