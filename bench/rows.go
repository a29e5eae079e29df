package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// row is one line of the comparison.
type row struct {
	name  string
	work  workload
	unit  unit
	facts int
	shape shape
	rival system
	// slow marks a row that takes the rival most of a minute. It runs once.
	slow bool
	// bare, if set, is the store with nothing on top.
	bare system
	// floored marks a row that the floor can run.
	floored bool
}

// The configurations of go-ds-crdt.
var (
	// alone has no network to pay for, and is as durable as Factmesh.
	alone = merkle{offline: true}
	// live is for peers that hear of each write as it is made.
	live = merkle{rebroadcast: time.Second}
	// catchingUp is for a peer that learns of heads only by their rebroadcast.
	catchingUp = merkle{rebroadcast: 50 * time.Millisecond}
)

var rows = []row{
	{name: "put-1", work: replicate, unit: perSecond, facts: 4_000, shape: shape{peers: 1, writers: 1, batch: 1}, rival: alone, bare: bareBadger{}, floored: true},
	{name: "put-32", work: replicate, unit: perSecond, facts: 16_000, shape: shape{peers: 1, writers: 32, batch: 1}, rival: alone, floored: true},
	{name: "put-32-agents", work: replicate, unit: perSecond, facts: 16_000, shape: shape{peers: 1, writers: 32, agents: true, batch: 1}, rival: alone, floored: true},
	{name: "batch", work: replicate, unit: perSecond, facts: 100_000, shape: shape{peers: 1, writers: 1, batch: 1_000}, rival: alone, floored: true},
	{name: "replicate-1", work: replicate, unit: perSecond, facts: 2_000, shape: shape{peers: 3, writers: 1, batch: 1}, rival: live, floored: true},
	{name: "replicate-32", work: replicate, unit: perSecond, facts: 4_000, shape: shape{peers: 3, writers: 32, batch: 1}, rival: live, floored: true},
	{name: "replicate-32-nats", work: replicate, unit: perSecond, facts: 16_000, shape: shape{peers: 3, writers: 32, batch: 1}, rival: natsKV{}},
	{name: "checked-1", work: revise, unit: perSecond, facts: 500, shape: shape{peers: 3, writers: 1, checked: true, batch: 1}, rival: natsKV{}},
	{name: "checked-32", work: revise, unit: perSecond, facts: 8_000, shape: shape{peers: 3, writers: 32, checked: true, batch: 1}, rival: natsKV{}},
	{name: "checked-32-agents", work: revise, unit: perSecond, facts: 4_000, shape: shape{peers: 3, writers: 32, agents: true, checked: true, batch: 1}, rival: natsKV{}},
	{name: "replicate-batch", work: replicate, unit: perSecond, facts: 100_000, shape: shape{peers: 3, writers: 1, batch: 1_000}, rival: live, floored: true},
	{name: "visible", work: visible, unit: microseconds, facts: 31, shape: shape{peers: 2, writers: 1, batch: 1}, rival: live, floored: true},
	{name: "join-batch", work: join, unit: milliseconds, facts: 100_000, shape: shape{peers: 1, writers: 1, batch: 1_000}, rival: catchingUp},
	{name: "join-singles", work: join, unit: milliseconds, facts: 2_000, shape: shape{peers: 1, writers: 1, batch: 1}, rival: catchingUp, slow: true},
	{name: "heal", work: heal, unit: milliseconds, facts: 2_000, shape: shape{peers: 2, writers: 1, batch: 1}, rival: catchingUp, slow: true},
	{name: "get", work: get, unit: microseconds, facts: 100_000, shape: shape{peers: 1, writers: 1, valueOnly: true, batch: 1_000}, rival: alone, floored: true},
	{name: "get-row", work: get, unit: microseconds, facts: 100_000, shape: shape{peers: 1, writers: 1, batch: 1_000}, rival: alone},
}

func rowNames() string {
	names := make([]string, len(rows))
	for i, r := range rows {
		names[i] = r.name
	}
	return strings.Join(names, ", ")
}

// selectRows returns the rows in a comma-separated list, or all if it is empty.
func selectRows(list string) (chosen []row, _ error) {
	if list == "" {
		return rows, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(rows, func(r row) bool { return r.name == strings.TrimSpace(name) })
		if i < 0 {
			return nil, fmt.Errorf("there is no row %q; the rows are %s", name, rowNames())
		}
		chosen = append(chosen, rows[i])
	}
	return chosen, nil
}

// unit is how a row's time is shown.
type unit string

const (
	perSecond    unit = "facts/s"
	milliseconds unit = "ms"
	microseconds unit = "µs"
)

// of converts the time of a run over n facts.
func (u unit) of(d time.Duration, n int) float64 {
	switch u {
	case perSecond:
		return float64(n) / d.Seconds()
	case milliseconds:
		return d.Seconds() * 1e3
	}
	return d.Seconds() * 1e6
}
