package httpapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/peer"
)

// DefaultReplicaWait is how long a write waits for its replicas unless told otherwise.
const DefaultReplicaWait = 30 * time.Second

// Durability asks for more than this peer's disk.
type Durability struct {
	Replicas int       `json:"replicas,omitempty" minimum:"0" doc:"Answer once this many other peers hold the write on disk."`
	Timeout  *Duration `json:"timeout,omitempty" doc:"How long to wait for them; 30s if left out."`
}

// Check comes before the write, so that a bad request writes nothing.
func (d Durability) Check() error {
	if d.Replicas < 0 {
		return crdt.Invalid("replicas", "is %d, and must not be negative", d.Replicas)
	}
	if wait := d.Timeout.or(DefaultReplicaWait); wait <= 0 || wait > limits.ReplicaWait {
		return crdt.Invalid("timeout", "is %v, and must be more than zero and at most %v", wait, limits.ReplicaWait)
	}
	return nil
}

var errNotReplicated = errors.New("not replicated")

// notReplicated is a wait that ended early, for whatever reason. The write stands.
type notReplicated struct {
	id    crdt.ID
	cause error
}

func (e *notReplicated) Error() string {
	return fmt.Sprintf("%v; it stands, and spreads once peers connect", e.cause)
}

func (e *notReplicated) Is(target error) bool { return target == errNotReplicated }

// replicate waits for each delta among results. There are several if some of the
// operations repeated earlier ones.
func (a *api) replicate(ctx context.Context, as *peer.Agent, d Durability, results []crdt.Result) error {
	ctx, release := a.untilStop(ctx)
	defer release()
	wait := d.Timeout.or(DefaultReplicaWait)
	ctx, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("waited %v", wait))
	defer cancel()
	for i, r := range results {
		if i > 0 && r.ID.Delta == results[i-1].ID.Delta {
			continue
		}
		if err := as.WaitReplicated(ctx, r.ID, d.Replicas); errors.Is(err, crdt.ErrInvalid) {
			return err
		} else if err != nil {
			return &notReplicated{r.ID, err}
		}
	}
	return nil
}

type waitRequest struct {
	Acting
	ID crdt.ID `json:"id"`
	Durability
}

func (a *api) wait(ctx context.Context, as *peer.Agent, in *waitRequest) (none, error) {
	if err := in.Check(); err != nil {
		return none{}, err
	}
	return none{}, a.replicate(ctx, as, in.Durability, []crdt.Result{{ID: in.ID}})
}
