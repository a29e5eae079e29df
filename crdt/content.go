package crdt

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/wire"
)

// Confidence counts billionths, so that every CPU ranks claims alike.
type Confidence uint32

// Certain is a confidence of 1.
const Certain Confidence = 1e9

// Float returns c on the scale from 0 to 1.
func (c Confidence) Float() float64 { return float64(c) / float64(Certain) }

// Slot addresses a slot within a namespace.
type Slot struct{ Subject, Predicate string }

// SlotKey returns the slot that a caller means by these names.
func SlotKey(subject, predicate string) Slot { return Slot{Normalize(subject), Normalize(predicate)} }

func (s Slot) clone() Slot {
	names := s.Subject + s.Predicate
	return Slot{names[:len(s.Subject)], names[len(s.Subject):]}
}

// Compare orders slots by subject, then predicate.
func (s Slot) Compare(other Slot) int {
	if c := cmp.Compare(s.Subject, other.Subject); c != 0 {
		return c
	}
	return cmp.Compare(s.Predicate, other.Predicate)
}

// Content is the sealed part of an operation, with the kind from its skeleton.
type Content struct {
	Kind delta.Kind
	Slot
	Object     string
	Confidence Confidence
	Extra      *Extra
}

// Extra is the part of Content that most operations lack.
type Extra struct {
	Provenance
	IfVersion Version `cbor:"10,keyasint,omitempty"`
	// Undoes is the operation that an Undo cancels, which it also links to.
	Undoes *ID `cbor:"11,keyasint,omitempty"`
	// Overruled marks the claims that a resolution decided against.
	Overruled []mark `cbor:"12,keyasint,omitempty"`
	Terms     *Terms `cbor:"13,keyasint,omitempty"`
	// Rated are the claims that feedback bears on.
	Rated []opinion `cbor:"21,keyasint,omitempty"`
	// Vector is encoded after the rest, so that it can be added last.
	Vector *Vector `cbor:"-"`
}

// ErrUnknownKind reports an operation that this release cannot fold.
var ErrUnknownKind = errors.New("unknown kind of operation")

// Claims reports whether the operation asserts a value.
func (c *Content) Claims() bool { return claims(c.Kind) }

// Competes reports whether the operation claims the slot's one value.
func (c *Content) Competes() bool { return competes(c.Kind) }

// Expected returns the version that the operation requires, or "".
func (c *Content) Expected() Version {
	if c.Extra == nil {
		return ""
	}
	return c.Extra.IfVersion
}

// Undoes returns the operation that an Undo cancels, or nil.
func (c *Content) Undoes() *ID {
	if c.Kind != delta.Undo || c.Extra == nil {
		return nil
	}
	return c.Extra.Undoes
}

func (c *Content) check() error {
	if c.Kind < delta.Write || c.Kind > delta.Consult || c.Kind == delta.Consult && c.Slot != Readings {
		return ErrUnknownKind
	}
	err := CheckText("subject", c.Subject, limits.TermBytes)
	if err == nil {
		err = CheckText("predicate", c.Predicate, limits.TermBytes)
	}
	if err == nil && (c.Claims() || c.Kind == delta.Remove || c.Kind == delta.Propose || c.Object != "") {
		err = CheckText("object", c.Object, limits.ObjectBytes)
	}
	return err
}

// plainBytes bounds the encoding of content that has no Extra.
func plainBytes(s Slot, object string) int {
	return len(s.Subject) + len(s.Predicate) + len(object) + 16
}

func (c *Content) encode(buf []byte) ([]byte, error) {
	var extra []byte
	if c.Extra != nil {
		extra = wire.Marshal(c.Extra)
	}
	buf = slices.Grow(buf, plainBytes(c.Slot, c.Object)+len(extra))
	buf = wire.AppendBytes(buf, c.Subject)
	buf = wire.AppendBytes(buf, c.Predicate)
	buf = wire.AppendBytes(buf, c.Object)
	buf = binary.AppendUvarint(buf, uint64(Certain-c.Confidence)) // The default takes one byte.
	return wire.AppendBytes(buf, extra), CheckSize("provenance", len(extra), limits.ProvenanceBytes, "bytes")
}

// Decode parses and checks an operation's plaintext, and keeps none of it.
func Decode(kind delta.Kind, plaintext []byte) (Content, error) {
	r := wire.NewReader(plaintext)
	c := Content{Kind: kind}
	c.Slot, c.Object = readText(&r, plaintext)
	c.Confidence = Certain - Confidence(r.Uvarint(uint64(Certain)))
	extra := r.Bytes(limits.ProvenanceBytes)
	if r.Offset() < len(plaintext) {
		c.Extra = &Extra{Vector: readVector(&r)}
	}
	err := r.Close()
	if err == nil {
		err = c.check()
	}
	if err == nil && len(extra) > 0 {
		c.Extra = cmp.Or(c.Extra, new(Extra))
		if err = wire.Unmarshal(extra, c.Extra); err == nil {
			// CBOR accepts zones that JSON refuses to write.
			c.Extra.ObservedAt, c.Extra.ExpiresAt = c.Extra.ObservedAt.UTC(), c.Extra.ExpiresAt.UTC()
			err = cmp.Or(c.Extra.check(), c.Extra.Terms.check())
		}
	}
	if err != nil {
		return Content{}, err
	}
	return c, nil
}

// readText copies out the names and the object. A short fact takes one allocation,
// which a read then finds in one place. A long object is apart, so that no one who
// keeps the names keeps much.
func readText(r *wire.Reader, plaintext []byte) (key Slot, object string) {
	const shortBytes = 256
	var from, to [3]int
	for i, limit := range [...]int{limits.TermBytes, limits.TermBytes, limits.ObjectBytes} {
		n := len(r.Bytes(limit))
		from[i], to[i] = r.Offset()-n, r.Offset()
	}
	var text string
	if to[2] <= shortBytes {
		text = string(plaintext[:to[2]])
		object = text[from[2]:]
	} else {
		text, object = string(plaintext[:to[1]]), string(plaintext[from[2]:to[2]])
	}
	return Slot{text[from[0]:to[0]], text[from[1]:to[1]]}, object
}

// provenance returns a copy that the caller may keep.
func (x *Extra) provenance() Provenance {
	if x == nil {
		return Provenance{}
	}
	p := x.Provenance
	p.DerivedFrom, p.Metadata = slices.Clone(p.DerivedFrom), slices.Clone(p.Metadata)
	return p
}

// Describe fills in what the content says about its event.
func (c *Content) Describe(e *Event) {
	e.Subject, e.Predicate, e.Object = c.Subject, c.Predicate, c.Object
	e.IfVersion, e.Provenance = c.Expected(), c.Extra.provenance()
	if target := c.Undoes(); target != nil {
		e.Undoes = new(*target)
	}
	if e.Upkeep = c.Extra.terms().Upkeep; c.Extra.terms().Record != (ID{}) {
		e.Record = new(c.Extra.Terms.Record)
	}
	if c.Claims() || c.Kind == delta.Propose {
		e.Confidence = new(c.Confidence.Float())
	}
}
