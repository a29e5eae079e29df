package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

var killRounds = flag.Int("kill-rounds", 4, "how many times to kill a daemon under load")

const (
	// Every fourth round kills a daemon that is catching up. A network lasts for
	// twelve, so that logs stay quick to open however many rounds there are.
	catchUpEvery     = 4
	roundsPerNetwork = 12

	writers = 8
	// A catch-up fetches backlogBatches of backlogFacts values, of backlogBytes each.
	backlogBatches, backlogFacts, backlogBytes = 64, 250, 1000
)

// crashes is two daemons that take turns at being killed, and what they have promised.
type crashes struct {
	t            *testing.T
	random       *rand.Rand
	first, other *node

	subjects atomic.Int64
	mu       sync.Mutex
	// acknowledged has the subject of each batch, and the node that took it.
	acknowledged map[string]*node
	// backlog is the number of the last batch written for a catch-up.
	backlog int
}

func TestKillLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	batches, catchUps, interrupted := 0, 0, 0
	for from := 0; from < *killRounds; from += roundsPerNetwork {
		t.Run(fmt.Sprint("from round ", from), func(t *testing.T) {
			c := &crashes{t: t, random: rand.New(rand.NewPCG(uint64(from), 0)), acknowledged: map[string]*node{}}
			c.first = newNode(t).start()
			c.other = c.first.invite("other")
			c.other.stop()
			for round := from; round < min(from+roundsPerNetwork, *killRounds); round++ {
				if (round+1)%catchUpEvery != 0 {
					c.killAlone()
					continue
				}
				// The sync may win the race with the kill. Then the round is repeated.
				for tries := 1; ; tries++ {
					if catchUps++; c.killCatchingUp() {
						interrupted++
						break
					} else if tries == 10 {
						t.Fatal("every catch-up ended before its kill")
					}
				}
			}
			converge(t, c.first, c.other.start())
			for _, n := range []*node{c.first, c.other} {
				c.check(n, c.first, c.other)
				n.peerd("verify")
			}
			batches += len(c.acknowledged)
		})
	}
	t.Logf("%d rounds, %d acknowledged batches; %d of %d kills in a catch-up came before its end", *killRounds, batches, interrupted, catchUps)
}

// killAlone has no other peer running, so what comes back was on the disk.
func (c *crashes) killAlone() {
	enough := c.count() + 1 + c.random.IntN(300)
	c.killUnderLoad(c.first, func() bool { return c.count() >= enough })
	c.check(c.first.start(), c.first)
}

// killCatchingUp reports whether the kill came before the end of the sync.
func (c *crashes) killCatchingUp() (interrupted bool) {
	from := c.backlog
	for range backlogBatches {
		c.backlog++
		facts := []triple{{"progress", "batch", strconv.Itoa(c.backlog)}}
		for i := range backlogFacts {
			facts = append(facts, triple{"ballast", strconv.Itoa(i), strings.Repeat("x", backlogBytes)})
		}
		if err := writeBatch(c.first, "backlog", facts); err != nil {
			c.t.Fatal(err)
		}
	}
	seen, enough := 0, from+backlogBatches/3+c.random.IntN(backlogBatches/3)
	c.killUnderLoad(c.other.start(), func() bool {
		var page peer.FactPage
		if c.other.call("/api/facts?namespace=backlog&subject=progress", nil, &page) == nil && len(page.Facts) > 0 {
			seen, _ = strconv.Atoi(page.Facts[0].Object)
		}
		return seen >= enough
	})

	// With no daemon a command opens the directory offline, so it reads the disk alone.
	c.check(c.other, c.other)
	kept, _ := strconv.Atoi(getFacts(c.other, "backlog", "progress").Facts[0].Object)
	if kept < seen {
		c.t.Fatalf("batch %d had been read, and the log now ends at %d", seen, kept)
	}
	converge(c.t, c.first, c.other.start())
	// Headers and a repeated reply fit in the allowance; starting over does not.
	lacked, allowance := c.backlog-kept, (kept-from)/2
	if got := c.other.status().BytesReceived; got > uint64((lacked+allowance)*backlogFacts*backlogBytes) {
		c.t.Fatalf("%d bytes were fetched for the last %d of %d batches", got, lacked, backlogBatches)
	}
	c.other.stop()
	return lacked > 0
}

// killUnderLoad writes to n from many connections, and kills it once that is due.
func (c *crashes) killUnderLoad(n *node, due func() bool) {
	var load sync.WaitGroup
	defer load.Wait()
	defer n.kill()
	for range writers {
		load.Go(func() {
			for {
				subject := strconv.FormatInt(c.subjects.Add(1), 10)
				if err := writeBatch(n, "load", loadFacts(subject)); err != nil {
					if problem, refused := errors.AsType[*httpapi.Problem](err); refused {
						c.t.Errorf("a write was refused: %v", problem)
					}
					return
				}
				c.mu.Lock()
				c.acknowledged[subject] = n
				c.mu.Unlock()
			}
		})
	}
	eventually(c.t, func() error {
		if c.t.Failed() || due() {
			return nil
		}
		return errors.New("the daemon makes no progress")
	})
}

func (c *crashes) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.acknowledged)
}

// check wants n undamaged, with every batch that the takers acknowledged, and
// with no part of a batch.
func (c *crashes) check(n *node, takers ...*node) {
	c.t.Helper()
	held := map[string][]triple{}
	for _, f := range getFacts(n, "load").Facts {
		held[f.Subject] = append(held[f.Subject], triple{f.Subject, f.Predicate, f.Object})
	}
	for subject, facts := range held {
		if !slices.Equal(facts, loadFacts(subject)) {
			c.t.Fatalf("batch %s is there in part: %.80v", subject, facts)
		}
	}
	for subject, taker := range c.acknowledged {
		if held[subject] == nil && slices.Contains(takers, taker) {
			c.t.Fatalf("batch %s was acknowledged, and is gone", subject)
		}
	}
	if status := n.peerd("status"); strings.Contains(status, "damage") {
		c.t.Fatal(status)
	}
}

type triple struct {
	Subject   string `json:"subject"`
	Predicate string `json:"predicate"`
	Object    string `json:"object"`
}

// loadFacts is the batch for a subject. One in a hundred spans many pages of
// the disk, which gives a kill the chance to tear it.
func loadFacts(subject string) []triple {
	size := 1
	if strings.HasSuffix(subject, "00") {
		size = 20_000
	}
	return []triple{{subject, "a", strings.Repeat(subject, size)}, {subject, "b", subject}}
}

func writeBatch(n *node, ns string, facts []triple) error {
	return n.call("/api/facts/batch", map[string]any{"namespace": ns, "facts": facts}, nil)
}

// getFacts runs peerd get, which needs no daemon.
func getFacts(n *node, args ...string) (page peer.FactPage) {
	n.t.Helper()
	if err := json.Unmarshal([]byte(n.peerd(append([]string{"get", "--json"}, args...)...)), &page); err != nil {
		n.t.Fatal(err)
	}
	return page
}
