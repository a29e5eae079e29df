package mesh

import "sync"

// frameOverheadBytes is charged for each queued frame, so that empty ones are
// bounded too.
const frameOverheadBytes = 64

// A signal wakes one goroutine. Raising it never blocks.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// An outbox holds the frames that wait for one link's writer. Gossip is
// counted apart from the rest, so that neither can crowd the other out.
type outbox struct {
	ready signal

	mu          sync.Mutex
	queue       []frame
	held        []frame // gossip from before the neighbour admitted us
	gossipFlows bool
	sealed      bool
	gossipBytes int
	otherBytes  int
}

func (o *outbox) account(k kind) *int {
	if k == kindGossip {
		return &o.gossipBytes
	}
	return &o.otherBytes
}

// push queues f unless that would take its account over the limit.
func (o *outbox) push(f frame, limitBytes int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	used, cost := o.account(f.kind), len(f.body)+frameOverheadBytes
	if o.sealed || *used+cost > limitBytes {
		return false
	}
	*used += cost
	if f.kind == kindGossip && !o.gossipFlows {
		o.held = append(o.held, f)
	} else {
		o.queue = append(o.queue, f)
		o.ready.raise()
	}
	return true
}

// settleGossip ends the holding of gossip: it is sent, or thrown away.
func (o *outbox) settleGossip(send bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if send {
		o.queue = append(o.queue, o.held...)
		o.ready.raise()
	}
	o.held, o.gossipFlows = nil, send
}

func (o *outbox) carriesGossip() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.gossipFlows
}

// take returns all that is queued, and whether that is the last of it. The
// frames stay on account until written says otherwise.
func (o *outbox) take() (frames []frame, last bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	frames, o.queue = o.queue, nil
	return frames, o.sealed
}

func (o *outbox) written(f frame) {
	o.mu.Lock()
	defer o.mu.Unlock()
	*o.account(f.kind) -= len(f.body) + frameOverheadBytes
}

// seal refuses any more frames.
func (o *outbox) seal() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sealed = true
	o.ready.raise()
}
