package orset

import (
	"iter"
	"slices"
)

// Set holds values of type V, each kept alive by one or more tags of type T.
// The zero value is empty and allocates nothing. A Set must not be copied
// after first use, and is not safe for concurrent use.
//
// An operation takes time in proportion to the live tags of its value.
type Set[V, T comparable] struct {
	// The elements of a slice in live are never overwritten, because Tags and
	// All hand these slices out.
	live    map[V][]T
	removed map[T]struct{}
}

// Add records an add of v, under a tag that is unique to that add. It has no
// effect if the tag is already present or has been removed.
func (s *Set[V, T]) Add(v V, tag T) {
	if s.isRemoved(tag) || slices.Contains(s.live[v], tag) {
		return
	}
	if s.live == nil {
		s.live = make(map[V][]T)
	}
	s.live[v] = append(s.live[v], tag)
}

// Remove cancels the adds of v that the remover observed, whether or not they
// have arrived here. The tags must be tags of v, usually what [Set.Tags]
// returned on the remover's replica: a tag of another value would cancel its
// add only where that add arrives later, and replicas would diverge.
func (s *Set[V, T]) Remove(v V, tags ...T) {
	for _, tag := range tags {
		s.bury(tag)
	}
	s.prune(v)
}

// Tags returns the live tags of v in the order they arrived, which may differ
// between replicas. The caller must not modify the slice; later changes to the
// set do not modify it either.
func (s *Set[V, T]) Tags(v V) []T { return slices.Clip(s.live[v]) }

// Has reports whether v has a live tag.
func (s *Set[V, T]) Has(v V) bool { return len(s.live[v]) > 0 }

// Len returns the number of values.
func (s *Set[V, T]) Len() int { return len(s.live) }

// All yields each value with its [Set.Tags], in no particular order. The loop
// may call Remove.
func (s *Set[V, T]) All() iter.Seq2[V, []T] {
	return func(yield func(V, []T) bool) {
		for v, tags := range s.live {
			if !yield(v, slices.Clip(tags)) {
				return
			}
		}
	}
}

// Merge brings s up to date with the adds and removes that o has seen. The two
// sets stay independent.
func (s *Set[V, T]) Merge(o *Set[V, T]) {
	for tag := range o.removed {
		s.bury(tag)
	}
	for v := range s.live {
		s.prune(v)
	}
	for v, tags := range o.live {
		for _, tag := range tags {
			s.Add(v, tag)
		}
	}
}

func (s *Set[V, T]) isRemoved(tag T) bool {
	_, ok := s.removed[tag]
	return ok
}

func (s *Set[V, T]) bury(tag T) {
	if s.removed == nil {
		s.removed = make(map[T]struct{})
	}
	s.removed[tag] = struct{}{}
}

// prune drops the removed tags of v, and v itself with the last of them.
func (s *Set[V, T]) prune(v V) {
	if !slices.ContainsFunc(s.live[v], s.isRemoved) {
		return
	}
	if kept := slices.DeleteFunc(slices.Clone(s.live[v]), s.isRemoved); len(kept) > 0 {
		s.live[v] = kept
	} else {
		delete(s.live, v)
	}
}
