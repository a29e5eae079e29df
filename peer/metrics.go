package peer

import (
	"errors"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/replica"
)

// refusalReasons label the writes that failed. The first match counts.
var refusalReasons = []struct {
	name string
	is   error
}{
	{"removed", acl.ErrRemoved},
	{"denied", acl.ErrDenied},
	{"stale_version", crdt.ErrStale},
	{"invalid", crdt.ErrInvalid},
	{"incomplete", ErrIncomplete},
	{"disk_full", ErrDiskFull},
}

const otherReason = "other"

// meters are the metrics that are counted as things happen. The rest are read
// from the peer when asked for, and cost nothing until then.
type meters struct {
	writes, commits, arrivals prometheus.Histogram
	operations                prometheus.Counter
	refusals                  *prometheus.CounterVec
}

func newMeters() meters {
	seconds := func(name, help string, least float64) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(least, 2, 18)})
	}
	m := meters{
		writes:   seconds("factmesh_write_duration_seconds", "Time from a write or batch being made until it was on this disk.", 100e-6),
		commits:  seconds("factmesh_commit_duration_seconds", "Time to store and apply one group of writes and received deltas.", 100e-6),
		arrivals: seconds("factmesh_sync_delay_seconds", "Time from another peer stamping a delta until it was on this disk.", 1e-3),
		operations: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "factmesh_operations_total", Help: "Operations in the writes acknowledged here.",
		}),
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "factmesh_writes_refused_total", Help: "Writes and batches that failed here.",
		}, []string{"reason"}),
	}
	// A series that begins at 1 shows no increase.
	m.refusals.WithLabelValues(otherReason)
	for _, reason := range refusalReasons {
		m.refusals.WithLabelValues(reason.name)
	}
	return m
}

func (m *meters) wrote(start time.Time, operations int, err error) {
	if err == nil {
		m.writes.Observe(time.Since(start).Seconds())
		m.operations.Add(float64(operations))
		return
	}
	name := otherReason
	for _, reason := range refusalReasons {
		if errors.Is(err, reason.is) {
			name = reason.name
			break
		}
	}
	m.refusals.WithLabelValues(name).Inc()
}

// committed takes now from the peer's clock, which is the one that stamps compare with.
func (m *meters) committed(start, now time.Time, offers []*replica.Offer) {
	m.commits.Observe(time.Since(start).Seconds())
	for _, o := range offers {
		for i := 0; o.Err == nil && i < len(o.Deltas); i++ {
			m.arrivals.Observe(max(0, now.Sub(o.Deltas[i].Delta().Stamp.Time()).Seconds()))
		}
	}
}

// Collector returns the peer's metrics, for a Prometheus registry. They are totals
// over the whole peer: no label names a namespace, an agent or another peer.
func (p *Peer) Collector() prometheus.Collector { return prometheus.CollectorFunc(p.collect) }

func (p *Peer) collect(out chan<- prometheus.Metric) {
	m := &p.meters
	for _, c := range []prometheus.Collector{m.writes, m.commits, m.arrivals, m.operations, m.refusals} {
		c.Collect(out)
	}
	gauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
	}
	counter := func(name, help string, labels prometheus.Labels, value uint64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.CounterValue, float64(value))
	}

	totals := p.replica.Totals()
	gauge("factmesh_deltas", "Deltas in the log.", float64(totals.Deltas))
	gauge("factmesh_facts", "Current values that hosted agents can read.", float64(totals.Facts))
	gauge("factmesh_conflicts", "Slots among those whose claims differ.", float64(totals.Conflicts))
	gauge("factmesh_holes", "Operations that wait for their content.", float64(totals.Holes))
	for reason, n := range totals.Dropped {
		counter("factmesh_deltas_dropped_total", "Deltas from other peers that were refused.", prometheus.Labels{"reason": reason}, n)
	}
	if p.home.disk != nil {
		gauge("factmesh_store_bytes", "Size of the log's files.", float64(p.home.logBytes()))
	}
	ready := 0.0
	if p.ready() == nil {
		ready = 1
	}
	gauge("factmesh_ready", "1 if the peer is fit to serve.", ready)

	neighbours := p.node.Neighbours()
	lag, skew, apart := 0, 0.0, 0
	for _, n := range neighbours {
		lag, skew = max(lag, n.Deltas-totals.Deltas), max(skew, math.Abs(n.Skew.Seconds()))
		if !n.InStep {
			apart++
		}
	}
	gauge("factmesh_lag_deltas", "How many more deltas the furthest neighbour holds.", float64(lag))
	gauge("factmesh_clock_skew_seconds", "The largest difference from a neighbour's clock.", skew)
	gauge("factmesh_peers", "Members connected now.", float64(len(neighbours)))
	gauge("factmesh_peers_syncing", "Connected members whose log differs from this one.", float64(apart))
	gauge("factmesh_peers_relayed", "Members connected through a relay.", float64(len(p.mesh.Relayed())))
	gauge("factmesh_peers_unreachable", "Known members whose last dial failed.", float64(len(p.mesh.Unreachable())))
	gauge("factmesh_peers_refusing", "Peers that last turned this one away.", float64(len(p.node.Refusals())))

	traffic := p.mesh.Stats()
	counter("factmesh_frames_dropped_total", "Messages that found no link, or a full queue.", nil, traffic.FramesDropped)
	counter("factmesh_gossip_dropped_total", "Gossip that found a full queue.", nil, traffic.GossipDropped)
	counter("factmesh_sent_bytes_total", "Bytes sent on links.", nil, traffic.BytesSent)
	counter("factmesh_received_bytes_total", "Bytes received on links.", nil, traffic.BytesReceived)
}
