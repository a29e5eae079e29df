package peer_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

// metrics returns each series by its name and label value. A histogram gives its count.
func metrics(p *peer.Peer) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(p.Collector())
	values := map[string]float64{}
	for _, family := range must(registry.Gather()) {
		for _, m := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "factmesh_")
			for _, label := range m.GetLabel() {
				name += " " + label.GetValue()
			}
			values[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return values
}

func TestMetricsFollowWhatHappens(t *testing.T) {
	t.Parallel()
	ctx, a := within(t), open(t, t.TempDir())
	b, writer := join(t, a, "writer", acl.Permissions{Write: []string{"n"}})
	converge(t, a, b)
	before := metrics(b)

	must(must(a.Agent("")).Write(ctx, "n", fact("s", "p", "one")))
	converge(t, a, b)
	must(writer.Batch(ctx, "n", crdt.Write(fact("s", "p", "two")), crdt.Write(fact("t", "p", "o"))))
	_, denied := writer.Write(ctx, "other", fact("s", "p", "o"))
	_, stale := writer.Write(ctx, "n", fact("s", "p", "o"), crdt.IfVersion("none"))
	_, invalid := writer.Write(ctx, "n", fact("", "p", "o"))
	if denied == nil || stale == nil || invalid == nil {
		t.Fatal(denied, stale, invalid)
	}

	after := metrics(b)
	for name, want := range map[string]float64{
		"write_duration_seconds": 1, "operations_total": 2, "facts": 2, "conflicts": 1, "peers": 1, "ready": 1,
		"writes_refused_total denied": 1, "writes_refused_total stale_version": 1, "writes_refused_total invalid": 1,
		"writes_refused_total other": 0, "deltas_dropped_total forged": 0,
	} {
		if got, ok := after[name]; !ok || got != want {
			t.Errorf("%s = %v (present: %v), want %v", name, got, ok, want)
		}
	}
	for _, name := range []string{"sync_delay_seconds", "commit_duration_seconds", "deltas", "store_bytes", "received_bytes_total"} {
		if after[name] <= before[name] {
			t.Errorf("%s went from %v to %v", name, before[name], after[name])
		}
	}
}

func TestAPeerThatIsCutOffSaysSoAndIsReady(t *testing.T) {
	t.Parallel()
	ctx, a := within(t), open(t, t.TempDir())
	b, _ := join(t, a, "writer", everything)
	converge(t, a, b)
	check(a.Close())
	eventually(t, "the founder is unreachable", func() bool { return metrics(b)["peers_unreachable"] == 1 })
	eventually(t, "Status says why, and what to do", func() bool {
		s := must(b.Status(ctx))
		return len(s.Unreachable) == 1 && strings.Contains(s.Unreachable[0].Error, "refused") && mentions(s.Advice, "--peer")
	})
	check(b.Ready(ctx))
	if err := a.Ready(ctx); !errors.Is(err, peer.ErrClosed) {
		t.Errorf("closed: %v", err)
	}
}

func TestARemovedPeerIsNotReady(t *testing.T) {
	t.Parallel()
	ctx, a := within(t), open(t, t.TempDir())
	b, _ := join(t, a, "writer", everything)
	check(must(a.Agent("")).Expel(ctx, "writer"))
	eventually(t, "it is not ready", func() bool { return b.Ready(ctx) != nil })
	check(a.Ready(ctx))
}

func TestThePackageLinksNoInterface(t *testing.T) {
	t.Parallel()
	deps := string(must(exec.CommandContext(within(t), "go", "list", "-deps", ".").Output()))
	if !strings.Contains(deps, "factmesh/internal/mesh\n") {
		t.Fatalf("not the dependencies of peer:\n%s", deps)
	}
	for _, unwanted := range []string{
		"internal/cli", "internal/httpapi", "internal/mcpserver", "internal/dashboard", "factmesh/simulations",
		"spf13/cobra", "danielgtaylor/huma", "modelcontextprotocol", "pion/",
	} {
		if strings.Contains(deps, unwanted) {
			t.Errorf("peer links %s", unwanted)
		}
	}
}
