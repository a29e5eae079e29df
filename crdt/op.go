package crdt

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/parallel"
)

// Op is an operation that a caller asks for. Make one with Write, Add, Remove,
// Retract or Delete.
type Op struct {
	kind   delta.Kind
	slot   Slot
	object string
	// details is nil for most. Copies of an Op share it, so only edit may change it.
	details *opDetails
}

type opDetails struct {
	fact      Fact // whose names and object are read from the Op
	ifVersion *Version
	key       string
	undoes    *ID
	overruled []mark
	terms     *Terms
	rated     []opinion
}

var noDetails = new(opDetails)

// edit returns details that are op's own.
func (op *Op) edit() *opDetails {
	op.details = new(*cmp.Or(op.details, noDetails))
	return op.details
}

// Option qualifies an operation.
type Option func(*Op)

// IfVersion refuses the operation, with a StaleError, unless the slot is at
// version v. It makes a Write a correction, which supersedes every claim in the
// slot whatever its confidence.
func IfVersion(v Version) Option { return func(op *Op) { op.edit().ifVersion = &v } }

// IdempotencyKey makes an operation safe to retry: an agent's operations with
// the same key in the same namespace are one. The empty key is no key.
func IdempotencyKey(key string) Option { return func(op *Op) { op.edit().key = key } }

// Write claims the slot's one value. It replaces the author's own earlier
// claim; other agents' claims stay, as rivals.
func Write(f Fact, opts ...Option) Op { return newOp(delta.Write, f, opts) }

// Add claims one value among many. It survives a concurrent Remove.
func Add(f Fact, opts ...Option) Op { return newOp(delta.Add, f, opts) }

// Remove takes out a value that was added, whoever added it.
func Remove(subject, predicate, object string, opts ...Option) Op {
	return newOp(delta.Remove, Fact{Subject: subject, Predicate: predicate, Object: object}, opts)
}

// Retract withdraws the author's own claims in the slot.
func Retract(subject, predicate string, opts ...Option) Op {
	return newOp(delta.Retract, Fact{Subject: subject, Predicate: predicate}, opts)
}

// Delete clears the slot of every claim that this peer has seen. A concurrent
// write survives.
func Delete(subject, predicate string, opts ...Option) Op {
	return newOp(delta.Delete, Fact{Subject: subject, Predicate: predicate}, opts)
}

// NamedOp returns the operation that a request calls write, add, remove, retract
// or delete. It refuses the parts of f that mean nothing to the operation.
func NamedOp(name string, f Fact, opts ...Option) (Op, error) {
	kind, ok := kindsByName[name]
	switch {
	case !ok:
		return Op{}, Invalid("op", "is %.40q, and must be write, add, remove, retract or delete", name)
	case claims(kind):
	case f.Confidence != nil:
		return Op{}, Invalid("confidence", "does not go with %s, which claims nothing", name)
	case f.Object != "" && kind != delta.Remove:
		return Op{}, Invalid("object", "does not go with %s, which is about the whole slot; remove takes out one value", name)
	}
	return newOp(kind, f, opts), nil
}

var kindsByName = map[string]delta.Kind{
	"write": delta.Write, "add": delta.Add, "remove": delta.Remove, "retract": delta.Retract, "delete": delta.Delete,
}

// With returns op with more options.
func (op Op) With(opts ...Option) Op {
	for _, opt := range opts {
		opt(&op)
	}
	return op
}

func newOp(kind delta.Kind, f Fact, opts []Option) Op {
	op := Op{kind: kind, slot: Slot{f.Subject, f.Predicate}, object: f.Object}
	if f.Confidence != nil || f.Vector != nil || f.Upkeep != (Upkeep{}) || !f.isZero() {
		op.details = &opDetails{fact: f}
	}
	if len(opts) == 0 { // Options move the value to the heap.
		return op
	}
	return op.With(opts...)
}

// Again returns an operation that does anew what c did, in whatever state its
// slot now is. It reports false for one that only its author could make.
func (c *Content) Again(opts ...Option) (Op, bool) {
	kind := c.Kind
	if kind == delta.Correct || kind == delta.Propose {
		kind = delta.Write
	}
	fact := Fact{Subject: c.Subject, Predicate: c.Predicate, Object: c.Object, Vector: c.Extra.vector(), Provenance: c.Extra.provenance()}
	fact.Confidence, fact.Upkeep = new(c.Confidence.Float()), c.Extra.terms().Upkeep
	op := newOp(kind, fact, opts)
	if c.Extra != nil {
		op.edit().rated = c.Extra.Rated
	}
	return op, kind != delta.Retract && kind < delta.Undo
}

// Intent is an Op that has been checked and is ready to seal.
type Intent struct {
	Content
	// Plaintext is the encoding of Content.
	Plaintext      []byte
	IdempotencyKey string
	// Credential is an ErrCredential if it holds one. The rules may allow that.
	Credential error

	asked int // the length of Plaintext before any vector
}

// sharedPlainBytes bounds the one allocation that neighbouring plaintexts share.
const sharedPlainBytes = 32 << 10

// Prepare checks and normalises a batch. An error in a batch of several names
// the operation as facts[i].
func Prepare(ops []Op) ([]Intent, error) { return PrepareIn(nil, ops, nil) }

// PrepareIn is Prepare with the work shared out by loop. It uses the memory of spent,
// which are intents that nothing needs any more.
func PrepareIn(loop parallel.Loop, ops []Op, spent []Intent) ([]Intent, error) {
	if len(ops) == 0 {
		return nil, Invalid("facts", "is empty")
	}
	if err := CheckSize("facts", len(ops), limits.BatchOps, "operations"); err != nil {
		return nil, err
	}
	intents := slices.Grow(spent[:0], len(ops))[:len(ops)]
	var total atomic.Int64
	err := loop.Try(len(ops), func(from, to int) error {
		size := 0
		for i := from; i < to; i++ {
			if n := plainBytes(ops[i].slot, ops[i].object); n > cap(intents[i].Plaintext) {
				size += n
			}
		}
		room := make([]byte, min(size, sharedPlainBytes))
		size = 0
		for i := from; i < to; i++ {
			in := &intents[i]
			if n := plainBytes(ops[i].slot, ops[i].object); cap(in.Plaintext) < n && n <= len(room) {
				in.Plaintext, room = room[:0:n], room[n:]
			}
			if err := ops[i].prepare(in); err != nil {
				return InBatch(err, i, len(ops))
			}
			if size += len(in.Plaintext); size > sharedPlainBytes || i == to-1 { // The cores share the total, so not each time.
				if err := CheckSize("facts", int(total.Add(int64(size))), limits.BatchBytes, "bytes or more"); err != nil {
					return err
				}
				size = 0
			}
		}
		return nil
	})
	switch {
	case err == nil:
		return intents, nil
	case loop != nil: // Which fault came first must not depend on which core was faster.
		return Prepare(ops)
	}
	return nil, err
}

// InBatch says which of n operations err is about.
func InBatch(err error, i, n int) error {
	if n == 1 {
		return err
	}
	return &BatchError{i, err}
}

// prepare fills in in, and uses any room that its Plaintext has.
func (op *Op) prepare(in *Intent) error {
	d := cmp.Or(op.details, noDetails)
	f, c := &d.fact, &in.Content
	*c = Content{Kind: op.kind, Slot: SlotKey(op.slot.Subject, op.slot.Predicate), Object: op.object, Confidence: Certain}
	if Governing(c.Kind) { // It names a slot or a source exactly as the log has it.
		c.Slot = op.slot
	}
	if err := c.check(); err != nil {
		return err
	}
	if f.Confidence != nil {
		if x := *f.Confidence; !(0 <= x && x <= 1) {
			return Invalid("confidence", "is %v, and must be from 0 to 1", x)
		}
		c.Confidence = Confidence(math.Round(*f.Confidence * float64(Certain)))
	}
	if terms := d.allTerms(); d.ifVersion != nil || terms != nil || d.rated != nil || !f.isZero() {
		c.Extra = &Extra{Provenance: f.Provenance, Undoes: d.undoes, Overruled: d.overruled, Terms: terms, Rated: d.rated}
		c.Extra.ObservedAt, c.Extra.ExpiresAt = f.ObservedAt.UTC(), f.ExpiresAt.UTC() // as Decode gives them
		if d.ifVersion != nil {
			if c.Extra.IfVersion = *d.ifVersion; !d.ifVersion.valid() {
				return Invalid("if_version", "%.40q is not a version: pass one from a read or a write, or %q for an empty slot", *d.ifVersion, None)
			}
			if c.Kind == delta.Write {
				c.Kind = delta.Correct
			}
		}
		if err := cmp.Or(f.check(), terms.check()); err != nil {
			return err
		}
	}
	if in.IdempotencyKey = d.key; d.key != "" {
		if err := CheckText("idempotency_key", d.key, limits.TermBytes); err != nil {
			return err
		}
	}
	var err error
	in.Plaintext, err = c.encode(in.Plaintext[:0])
	in.Credential = c.leak()
	if in.asked = len(in.Plaintext); err == nil && f.Vector != nil {
		if err = f.Vector.Check(); err == nil {
			in.Embed(f.Vector)
		}
	}
	return err
}

func (p *Provenance) isZero() bool {
	texts := len(p.Kind) + len(p.Source) + len(p.Revision) + len(p.Task) + len(p.Reason) + len(p.Conversation)
	return texts+len(p.DerivedFrom)+len(p.Metadata) == 0 && p.ObservedAt.IsZero() && p.ExpiresAt.IsZero()
}

func (p *Provenance) check() error {
	for _, f := range []struct{ field, text string }{
		{"kind", p.Kind}, {"source", p.Source}, {"revision", p.Revision},
		{"task", p.Task}, {"reason", p.Reason}, {"conversation", p.Conversation}, {"metadata", string(p.Metadata)},
	} {
		if !utf8.ValidString(f.text) {
			return Invalid(f.field, "is not valid UTF-8")
		}
		if err := CheckSize(f.field, len(f.text), limits.ProvenanceBytes, "bytes"); err != nil {
			return err
		}
	}
	if len(p.Metadata) > 0 {
		if !json.Valid(p.Metadata) || strings.TrimSpace(string(p.Metadata))[0] != '{' {
			return Invalid("metadata", "is not a JSON object")
		}
		if err := CheckSize("metadata", nesting(p.Metadata), limits.MetadataDepth, "levels"); err != nil {
			return err
		}
	}
	return cmp.Or(checkTime("observed_at", p.ObservedAt), checkTime("expires_at", p.ExpiresAt))
}

// nesting measures the depth of valid JSON. Replies embed metadata, so one
// value nested to a parser's limit would spoil every reply that holds it.
func nesting(valid []byte) (deepest int) {
	tokens := json.NewDecoder(strings.NewReader(string(valid)))
	tokens.UseNumber()
	for depth := 0; ; deepest = max(deepest, depth) {
		switch token, err := tokens.Token(); {
		case err != nil:
			return deepest
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
	}
}

func checkTime(field string, t time.Time) error {
	if year := t.UTC().Year(); year < 1 || year > 9999 {
		return Invalid(field, "is in the year %d, outside 1 to 9999", year)
	}
	return nil
}
