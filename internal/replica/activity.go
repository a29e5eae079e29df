package replica

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// Activity is what one agent has done to facts, void and erased operations included.
type Activity struct {
	Agent      string       `json:"agent"`
	Key        delta.Author `json:"key"`
	Operations int          `json:"operations"`
	Namespaces int          `json:"namespaces"`
	// LastWrite is by the agent's own clock.
	LastWrite time.Time `json:"last_write"`
}

// tallies sums the log by author and namespace. Like the timeline, it catches up
// when it is read.
type tallies struct {
	mu   sync.Mutex // reads run together
	sums map[eventlog.Source]Activity
	next int
}

// Activity sums up each agent's writes in the namespaces that c may read, by name.
func (r *Replica) Activity(c acl.Caller) (list []Activity, err error) {
	err = r.consult(c, acl.Member, "", func() error {
		t := &r.tallies
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.sums == nil {
			t.sums = map[eventlog.Source]Activity{}
		}
		for ; t.next < r.graph.Arrivals(); t.next++ {
			if e := r.graph.At(t.next); e.Pos == t.next && !e.Key.IsZero() && e.Ops > 0 {
				key := eventlog.Source{Author: e.Author, Namespace: e.Namespace}
				t.sums[key] = t.sums[key].plus(Activity{Operations: int(e.Ops), LastWrite: e.Stamp.Time()})
			}
		}
		agents := map[delta.Author]Activity{}
		for key, sum := range t.sums {
			if r.policy.May(c, acl.Read, key.Namespace) {
				sum.Agent, sum.Key, sum.Namespaces = r.policy.Name(key.Author), key.Author, 1
				agents[key.Author] = sum.plus(agents[key.Author])
			}
		}
		list = slices.SortedFunc(maps.Values(agents), func(a, b Activity) int { return cmp.Or(cmp.Compare(a.Agent, b.Agent), a.Key.Compare(b.Key)) })
		return nil
	})
	return list, err
}

func (a Activity) plus(b Activity) Activity {
	if a.Operations, a.Namespaces = a.Operations+b.Operations, a.Namespaces+b.Namespaces; b.LastWrite.After(a.LastWrite) {
		a.LastWrite = b.LastWrite
	}
	return a
}
