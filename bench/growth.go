package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"text/tabwriter"
	"time"
)

// growthSamples is how many lone writes and point reads are timed at each size.
const growthSamples = 2000

// growth shows what a store costs as it grows.
func growth(ctx context.Context, args []string, out io.Writer) (err error) {
	flags := flag.NewFlagSet("growth", flag.ExitOnError)
	most := flags.Int("facts", 1_000_000, "the largest size; the others are tenths of it, down to 10,000")
	_ = flags.Parse(args) // It exits on an error.
	w, err := newWorkshop(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.close()) }()

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "facts\twrite µs\tread µs\tdisk B batched\tdisk B single\tstart s\tfirst search s\tresident MB")
	idle, err := w.run(ctx, filepath.Join(w.dir, "idle"))
	if err != nil {
		return err
	}
	time.Sleep(settleTime)
	mb, err := idle.residentMB(ctx)
	if err = errors.Join(err, idle.stop()); err != nil {
		return err
	}
	fmt.Fprintf(table, "0\t\t\t\t\t\t\t%.1f\n", mb)
	for n := 10_000; n <= *most; n *= 10 {
		g := grown{dir: filepath.Join(w.dir, fmt.Sprint(n))}
		facts := generate(n + growthSamples)
		if err := g.fill(ctx, facts[:n], facts[n:]); err != nil {
			return err
		}
		if err := g.serve(ctx, w, facts[n/2]); err != nil {
			return err
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%.0f\t%.0f\t%.2f\t%.2f\t%.0f\n", n, figure(microseconds.of(g.write, 1)), figure(microseconds.of(g.read, 1)),
			g.batchedBytes, g.singleBytes, g.start.Seconds(), g.search.Seconds(), g.residentMB)
	}
	return nil
}

// grown is the figures at one size. Bytes are those on disk over the payload.
type grown struct {
	dir                        string
	write, read, start, search time.Duration
	batchedBytes, singleBytes  float64
	residentMB                 float64
}

// fill measures the disk with the store closed, when its index is there too.
func (g *grown) fill(ctx context.Context, batched, singles []fact) error {
	size := int64(0)
	var err error
	step := func(facts int, work func(*trial) error) (overhead float64) {
		t := &trial{peers: 1, writers: 1, batch: 1000}
		if err == nil {
			t.cluster, err = reopen(ctx, g.dir)
		}
		if err == nil {
			err = errors.Join(work(t), t.close())
		}
		before := size
		size = folderBytes(g.dir)
		return float64(size-before)/float64(facts) - keyBytes - valueBytes
	}
	step(1, func(*trial) error { return nil })
	g.batchedBytes = step(len(batched), func(t *trial) error { return t.load(ctx, 0, batched) })
	g.singleBytes = step(len(singles), func(t *trial) error { return g.sample(ctx, t, batched, singles) })
	return err
}

// sample times lone writes and point reads.
func (g *grown) sample(ctx context.Context, t *trial, batched, singles []fact) error {
	runtime.GC()
	var writes, reads []time.Duration
	for i := range singles {
		wrote, err := timed(func() error { return t.write(ctx, 0, 0, singles[i:i+1]) })
		if writes = append(writes, wrote); err != nil {
			return err
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range growthSamples {
		sample := make([]fact, 50) // A lone read is too short for the clock.
		for i := range sample {
			sample[i] = batched[random.IntN(len(batched))]
			sample[i].key, sample[i].value = string([]byte(sample[i].key)), string(sample[i].bytes)
		}
		took, err := timed(func() error { return t.readBack(ctx, 0, sample) })
		if reads = append(reads, took/time.Duration(len(sample))); err != nil {
			return err
		}
	}
	g.write, g.read = median(writes), median(reads)
	return nil
}

func folderBytes(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // A file that has gone takes no room.
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// serve starts a daemon on the store, and has it build its text index.
func (g *grown) serve(ctx context.Context, w workshop, f fact) (err error) {
	start := time.Now()
	d, err := w.run(ctx, filepath.Join(g.dir, "0"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.stop()) }()
	if err := d.ask(ctx, "/api/facts?namespace="+namespace+"&predicate="+predicate+"&subject="+f.subject(), "", f.value); err != nil {
		return err
	}
	g.start = time.Since(start)
	if g.search, err = timed(func() error { return d.ask(ctx, "/api/search?q="+f.subject(), "", f.value) }); err != nil {
		return err
	}
	time.Sleep(settleTime)
	g.residentMB, err = d.residentMB(ctx)
	return err
}
