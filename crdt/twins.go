package crdt

import (
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// An idempotency tag has two halves, both keyed by a secret of the author's.
// The first stands for the caller's key and the second for the content, so a
// retry can be told from a reuse without reading either.
const halfTag = delta.TagSize / 2

type retryKey struct {
	author delta.Author
	key    [halfTag]byte
}

// twins are copies of one operation, made by retrying it on peers that had not
// yet heard of each other's. The first takes effect, and superseding any of them
// supersedes it, unless it had seen the superseding operation.
type twins struct {
	content [halfTag]byte
	nodes   []*node // in arrival order
}

func (s *Store) pair(n *node, tag []byte) {
	key, content := retryKey{n.origin.author, [halfTag]byte(tag)}, [halfTag]byte(tag[halfTag:])
	if n.twins = findTwins(s.retries[key], content); n.twins == nil {
		n.twins = &twins{content: content}
		s.retries[key] = append(s.retries[key], n.twins)
	}
	n.twins.nodes = append(n.twins.nodes, n)
}

func findTwins(groups []*twins, content [halfTag]byte) *twins {
	if i := slices.IndexFunc(groups, func(t *twins) bool { return t.content == content }); i >= 0 {
		return groups[i]
	}
	return nil
}

// Retried returns the operation that author has already made under tag, if any.
// It is an error if the tag's key was used for other content.
func (s *Store) Retried(author delta.Author, tag []byte) (first ID, found bool, err error) {
	groups := s.retries[retryKey{author, [halfTag]byte(tag)}]
	if len(groups) == 0 {
		return ID{}, false, nil
	}
	t := findTwins(groups, [halfTag]byte(tag[halfTag:]))
	if t == nil {
		return ID{}, false, Invalid("idempotency_key", "was already used for another operation: use a new key")
	}
	if i := slices.IndexFunc(t.nodes, (*node).first); i >= 0 {
		return t.nodes[i].id(), true, nil
	}
	return slices.MinFunc(t.nodes, compareOrder).id(), true, nil
}

// Keyed returns an operation that author has made under tag's key, whatever its content.
func (s *Store) Keyed(author delta.Author, tag []byte) (_ ID, found bool) {
	groups := s.retries[retryKey{author, [halfTag]byte(tag)}]
	if len(groups) == 0 {
		return ID{}, false
	}
	return groups[0].nodes[0].id(), true
}

func (n *node) twinned() bool { return n.twins != nil && len(n.twins.nodes) > 1 }

// effective reports whether n stands to be folded and has not been undone.
func (n *node) effective() bool { return !n.undone && n.first() }

// first reports whether n counts and is the first of its twins that does.
// Picking by compareOrder keeps two retried writes from superseding each other.
func (n *node) first() bool {
	if !n.counts || !n.twinned() {
		return n.counts
	}
	return !slices.ContainsFunc(n.twins.nodes, func(t *node) bool {
		return t.counts && t.slot == n.slot && compareOrder(t, n) < 0
	})
}

// Copy describes an operation that counts, among the copies that retries made.
// One that is alone is both the first and the earliest.
type Copy struct {
	// First is true of the one that has the effect, the same on every peer.
	First bool
	// Earliest is true of the one that arrived here before the others.
	Earliest bool
}

// Copy describes the operation id.
func (s *Store) Copy(id ID) Copy {
	n := s.node(id)
	if n == nil || !n.twinned() {
		return Copy{true, true}
	}
	return Copy{n.first(), !slices.ContainsFunc(n.twins.nodes, func(t *node) bool { return t.counts && t.slot == n.slot && t.arrival < n.arrival })}
}
