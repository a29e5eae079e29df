package delta

import (
	"iter"
	"slices"
	"strconv"

	"github.com/factmesh/factmesh/hlc"
)

// Version is the format that this package reads and writes.
const Version = 1

// Header is what an author signs, together with a hash over the operations.
//
// Signed bytes are stored and relayed as they are, and golden tests pin them.
// A change to their layout, or to what an existing Kind means, needs a new
// Version. A new Kind does not: a peer stores and relays kinds it does not know.
type Header struct {
	// Network is the ID of the genesis delta, and zero in that delta itself.
	Network ID
	Author  Author
	// Grant is the grant that the author acts under.
	Grant OpID
	// Parents are the heads that the author held, in ascending order.
	Parents []ID
	Stamp   hlc.Timestamp
	// Namespace is empty for policy that concerns the whole network.
	Namespace string
	// Key names the content key that seals the operations. It is zero in a
	// policy delta, whose content every member can read.
	Key ID
}

// Sealed reports whether the operations' content is encrypted.
func (h *Header) Sealed() bool { return !h.Key.IsZero() }

// IsGenesis reports whether the delta founds a network.
func (h *Header) IsGenesis() bool { return h.Network.IsZero() }

// Kind says what an operation does. The numbers are part of the format.
type Kind uint8

// Operations on facts, whose content is sealed.
const (
	Write Kind = iota + 1
	Correct
	Retract
	Delete
	Add
	Remove
	Append
	Undo
	// Propose to Close are for governed namespaces.
	Propose
	Approve
	Withdraw
	Rescind
	Revise
	Close
	// Consult notes a read, for the audit.
	Consult
)

// Operations on policy, whose content is clear.
const (
	Grant Kind = iota + 32
	Revoke
	Ban
	NewKey
	ShareKeys
	AskKey
	Erase
	TakeBack
	SetRules
	SetTrust
	SetRole
)

// Operations by and for the voters, each alone in a policy delta.
const (
	Install Kind = iota + 64
	Commit
	Declare
	Seat
	Unseat
	Lease
)

var kindNames = map[Kind]string{
	Write: "write", Correct: "correct", Retract: "retract", Delete: "delete", Add: "add", Remove: "remove",
	Append: "append", Undo: "undo", Propose: "propose", Approve: "approve", Withdraw: "withdraw", Rescind: "rescind",
	Revise: "revise", Close: "close", Consult: "consult",
	Grant: "grant", Revoke: "revoke", Ban: "ban", NewKey: "new_key", ShareKeys: "share_keys", AskKey: "ask_key",
	Erase: "erase", TakeBack: "take_back", SetRules: "set_rules", SetTrust: "set_trust", SetRole: "set_role",
	Install: "install", Commit: "commit", Declare: "declare", Seat: "seat", Unseat: "unseat", Lease: "lease",
}

func (k Kind) String() string {
	if name, ok := kindNames[k]; ok {
		return name
	}
	return "kind_" + strconv.Itoa(int(k))
}

// TagSize is the length of an idempotency tag.
const TagSize = 32

// Op is one operation: a clear skeleton, and content.
type Op struct {
	Kind Kind
	// Tag is empty, or an idempotency tag of TagSize bytes.
	Tag []byte
	// Links name earlier operations, in ascending order.
	Links []OpID
	// Content is absent from a hole.
	Content []byte
	// Hole is the hash of content that was taken out, and otherwise nil.
	Hole *ID
}

// Delta is an atomic batch of operations by one agent in one namespace. It is
// immutable, and its slices point into its encoding.
type Delta struct {
	Header
	Ops []Op
	ID  ID

	raw       []byte
	headerLen int
}

// Bytes returns the encoding, which the caller must not modify.
func (d *Delta) Bytes() []byte { return d.raw }

// OpID names the operation at index i.
func (d *Delta) OpID(i int) OpID { return OpID{Delta: d.ID, Index: uint32(i)} }

// HasHoles reports whether any operation lacks its content.
func (d *Delta) HasHoles() bool {
	return slices.ContainsFunc(d.Ops, func(op Op) bool { return op.Hole != nil })
}

// Needs yields, perhaps more than once, every delta that must be held before
// this one: its parents, its grant, and whatever its operations link to. An
// honest author's parents cover the rest. Requiring them all keeps a dishonest
// one from making the fold depend on arrival order.
func (d *Delta) Needs() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		var last ID
		need := func(id ID) bool {
			if id == last || id.IsZero() {
				return true
			}
			last = id
			return yield(id)
		}
		for _, parent := range d.Parents {
			if !need(parent) {
				return
			}
		}
		if !need(d.Grant.Delta) {
			return
		}
		for i := range d.Ops {
			for _, link := range d.Ops[i].Links {
				if !need(link.Delta) {
					return
				}
			}
		}
	}
}
