package simulations

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/factmesh/factmesh/crdt"
)

// Write claims the one value of a slot. A refusal is shown, and is no violation.
type Write struct {
	// By is the agent. On picks one of its peers, and is otherwise the first.
	By         string   `yaml:"by"`
	On         string   `yaml:"on"`
	Namespace  string   `yaml:"namespace"`
	Subject    string   `yaml:"subject"`
	Predicate  string   `yaml:"predicate"`
	Object     string   `yaml:"object"`
	Confidence *float64 `yaml:"confidence"`
	Key        string   `yaml:"idempotency_key"`
	Source     string   `yaml:"source"`
	// Observed, if set, is when it was observed, as a time since the start of 1970.
	Observed time.Duration `yaml:"observed"`
}

// The other operations, which take the fields of Write that apply to them.
type (
	// Correct reads the slot and writes with IfVersion, so it supersedes every
	// claim that its peer has seen.
	Correct Write
	// Add claims one value among many.
	Add Write
	// Remove takes out an added value.
	Remove Write
	// Retract withdraws the agent's own claims.
	Retract Write
	// Delete clears every claim that its peer has seen.
	Delete Write
)

func (w Write) fact() crdt.Fact {
	f := crdt.Fact{Subject: w.Subject, Predicate: w.Predicate, Object: w.Object, Confidence: w.Confidence}
	if f.Source = w.Source; w.Observed != 0 {
		f.ObservedAt = time.Unix(0, 0).Add(w.Observed)
	}
	return f
}

func (w Write) key() crdt.Option { return crdt.IdempotencyKey(w.Key) }

func (w Write) op() crdt.Op   { return crdt.Write(w.fact(), w.key()) }
func (w Add) op() crdt.Op     { return crdt.Add(Write(w).fact(), Write(w).key()) }
func (w Remove) op() crdt.Op  { return crdt.Remove(w.Subject, w.Predicate, w.Object, Write(w).key()) }
func (w Retract) op() crdt.Op { return crdt.Retract(w.Subject, w.Predicate, Write(w).key()) }
func (w Delete) op() crdt.Op  { return crdt.Delete(w.Subject, w.Predicate, Write(w).key()) }

func (w Write) check(c *cast) error   { return w.checkOp(c, w.op()) }
func (w Correct) check(c *cast) error { return Write(w).check(c) }
func (w Add) check(c *cast) error     { return Write(w).checkOp(c, w.op()) }
func (w Remove) check(c *cast) error  { return Write(w).checkRemoval(c, w.op()) }
func (w Retract) check(c *cast) error { return Write(w).checkClearing(c, w.op()) }
func (w Delete) check(c *cast) error  { return Write(w).checkClearing(c, w.op()) }

func (w Write) checkOp(c *cast, op crdt.Op) error {
	_, seatErr := c.seat(w.By, w.On)
	_, nsErr := namespace(w.Namespace)
	_, opErr := crdt.Prepare([]crdt.Op{op})
	return cmp.Or(seatErr, nsErr, opErr)
}

func (w Write) checkClearing(c *cast, op crdt.Op) error {
	if w.Object != "" {
		return errors.New("it takes no object, since it clears every value: to take out one added value, use remove")
	}
	return w.checkRemoval(c, op)
}

func (w Write) checkRemoval(c *cast, op crdt.Op) error {
	if w.Confidence != nil || w.Source != "" || w.Observed != 0 {
		return errors.New("it takes no confidence, source or observed, since it claims nothing")
	}
	return w.checkOp(c, op)
}

func namespace(name string) (string, error) { return crdt.Namespace(cmp.Or(name, DefaultNamespace)) }

func (w Write) apply(r *run)   { w.perform(r, w.op()) }
func (w Add) apply(r *run)     { Write(w).perform(r, w.op()) }
func (w Remove) apply(r *run)  { Write(w).perform(r, w.op()) }
func (w Retract) apply(r *run) { Write(w).perform(r, w.op()) }
func (w Delete) apply(r *run)  { Write(w).perform(r, w.op()) }

func (w Correct) apply(r *run) {
	version := crdt.None
	// If the read fails, the write fails too and says why.
	if rows, _ := r.session(w.By, w.On).Get(w.Namespace, w.Subject, w.Predicate); len(rows) > 0 {
		version = rows[0].Version
	}
	Write(w).perform(r, crdt.Write(Write(w).fact(), Write(w).key(), crdt.IfVersion(version)))
}

func (w Write) perform(r *run, op crdt.Op) {
	_, _ = r.session(w.By, w.On).Do(w.Namespace, op) // The timeline has the outcome.
}

// Do runs the caller's own logic as an agent. An error from it is a violation.
// It exists in Go only.
type Do struct {
	By    string `yaml:"by"`
	On    string `yaml:"on"`
	Logic func(*Session) error
}

func (d Do) check(c *cast) error {
	if d.Logic == nil {
		return errors.New("it needs a Go function, so it cannot be used in a file")
	}
	_, err := c.seat(d.By, d.On)
	return err
}

func (d Do) apply(r *run) {
	s := r.session(d.By, d.On)
	if err := d.Logic(s); err != nil {
		r.fail(expectation, fmt.Errorf("%s: %w", r.describe(s.seat), err))
	}
}
