package peer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/factmesh/factmesh/internal/replica"
)

const (
	// tidyPause is the least time between two rounds of tidy.
	tidyPause = time.Second
	// tidyShare keeps a stream of erasures to a tenth of the disk's time.
	tidyShare = 10
)

// upkeep is the state of the slow work on a peer's files.
type upkeep struct {
	due      time.Time
	purgeErr atomic.Pointer[error]

	saving   sync.Mutex
	refusals int // the edition that is saved
}

// tidy obeys the erasures that have arrived, saves the refusals, and logs the reads
// that are audited.
func (p *Peer) tidy(ctx context.Context) {
	start := time.Now()
	if start.Before(p.upkeep.due) {
		return
	}
	p.tryLogReads()
	var err error
	if p.replica.Exposed() {
		err = p.purge(ctx)
	} else {
		err = p.keepRefusals()
	}
	if err != nil && ctx.Err() == nil {
		p.opts.logger.Error("the peer's files could not be brought up to date; it will try again", "error", err)
	}
	p.upkeep.due = start.Add(max(tidyPause, tidyShare*time.Since(start)))
}

func (p *Peer) keepRefusals() (err error) {
	u := &p.upkeep
	u.saving.Lock()
	defer u.saving.Unlock()
	u.refusals, err = p.replica.KeepRefusals(u.refusals, func(list []replica.Refusal) error { return p.home.save(refusalsFile, list) })
	return err
}
