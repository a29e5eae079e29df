package loopback

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
	"github.com/factmesh/factmesh/simulations/internal/cluster"
)

// host is a cluster.Peer: a directory, and the peer that may be running in it.
type host struct {
	cluster *Cluster
	dir     string
	agents  []*cluster.Agent
	tickets map[string]string // by agent, kept because a backup may be from before the join
	id      string
	skew    atomic.Int64
	starts  int
	peer    *peer.Peer // nil while stopped
}

func (h *host) SetSkew(d time.Duration) { h.skew.Store(int64(d)) }

func (h *host) Start() error {
	if h.peer != nil {
		return nil
	}
	if err := h.open(); err != nil {
		return errors.Join(err, h.Stop())
	}
	h.starts++
	h.cluster.Connect(h.cluster.reach)
	return nil
}

func (h *host) open() (err error) {
	ctx, founder := h.cluster.ctx, h.cluster.hosts[0]
	opts := []peer.Option{peer.WithClock(func() time.Time { return time.Now().Add(time.Duration(h.skew.Load())) })}
	if h != founder {
		if err := h.getTickets(founder); err != nil {
			return err
		}
		opts = append(opts, peer.Join(h.tickets[h.agents[0].Name]))
	}
	if h.peer, err = peer.Open(ctx, h.dir, opts...); err != nil {
		return err
	}
	h.id = h.peer.ID()
	for _, a := range h.agents[1:] {
		if h == founder {
			_, err = h.peer.Register(ctx, a.Name, a.Rights)
		} else {
			_, err = h.peer.Redeem(ctx, h.tickets[a.Name])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *host) getTickets(founder *host) (err error) {
	for _, a := range h.agents {
		switch {
		case h.tickets[a.Name] != "":
		case founder.peer == nil:
			return fmt.Errorf("ask the first peer for a ticket: %w", cluster.ErrDown)
		default:
			if h.tickets[a.Name], err = founder.peer.Invite(h.cluster.ctx, a.Name, a.Rights); err != nil {
				return err
			}
		}
	}
	return nil
}

// Stop cuts the peer off first, so that it hands nothing over, as in a crash.
func (h *host) Stop() error {
	p := h.peer
	if p == nil {
		return nil
	}
	h.cluster.retired += h.sent()
	h.peer = nil
	for _, other := range h.cluster.hosts {
		p.Block(other.id)
	}
	if err := p.Close(); !errors.Is(err, peer.ErrNotHandedOver) {
		return err
	}
	return nil
}

func (h *host) Backup() error {
	running := h.peer != nil
	if err := h.Stop(); err != nil {
		return err
	}
	if err := replace(h.dir+".backup", h.dir); err != nil || !running {
		return err
	}
	return h.Start()
}

func (h *host) Restore() error { return replace(h.dir, h.dir+".backup") }

func replace(dir, source string) error {
	if _, err := os.Stat(source); err != nil {
		return errors.New("there is nothing to copy: the peer had not joined")
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(source))
}

func (h *host) agent(name string) (*peer.Agent, error) {
	if h.peer == nil {
		return nil, cluster.ErrDown
	}
	return h.peer.Agent(name)
}

func (h *host) Batch(agent, ns string, ops []crdt.Op) ([]crdt.Result, error) {
	a, err := h.agent(agent)
	if err != nil {
		return nil, err
	}
	return a.Batch(h.cluster.ctx, ns, ops...)
}

func (h *host) Rows(agent, ns, subject, predicate string) ([]crdt.Row, error) {
	a, err := h.agent(agent)
	if err != nil {
		return nil, err
	}
	return a.Get(h.cluster.ctx, ns, subject, predicate)
}

func (h *host) Events(agent, ns string) ([]crdt.Event, error) {
	a, err := h.agent(agent)
	if err != nil {
		return nil, err
	}
	page, err := a.Events(h.cluster.ctx, peer.EventQuery{Namespace: ns})
	return page.Events, err
}

func (h *host) status(agent string) (peer.Status, error) {
	a, err := h.agent(agent)
	if err != nil {
		return peer.Status{}, err
	}
	return a.Status(h.cluster.ctx)
}

func (h *host) Status() (s cluster.Status) {
	for _, a := range h.agents {
		status, err := h.status(a.Name)
		if err != nil {
			return cluster.Status{}
		}
		s = cluster.Status{Life: h.starts, Digest: status.Digest, Deltas: status.Deltas, Waiting: s.Waiting || len(status.Incomplete) > 0}
	}
	return s
}

func (h *host) sent() uint64 {
	status, _ := h.status("") // A stopped peer has sent nothing since it stopped.
	return status.BytesSent
}
