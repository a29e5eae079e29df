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
	// One value is kept out of the map, so that a set of one needs none. The
	// elements of a slice of tags are never overwritten, because Tags and All hand
	// these slices out.
	first     V
	firstTags []T
	others    map[V][]T
	removed   map[T]struct{}
}

func (s *Set[V, T]) isFirst(v V) bool { return len(s.firstTags) > 0 && s.first == v }

func (s *Set[V, T]) tags(v V) []T {
	if s.isFirst(v) {
		return s.firstTags
	}
	return s.others[v]
}

// setTags with none takes v out.
func (s *Set[V, T]) setTags(v V, tags []T) {
	switch first := s.isFirst(v); {
	case first && len(tags) == 0:
		s.first, s.firstTags = *new(V), nil
	case first || s.Len() == 0:
		s.first, s.firstTags = v, tags
	case len(tags) == 0:
		delete(s.others, v)
	case s.others == nil:
		s.others = map[V][]T{v: tags}
	default:
		s.others[v] = tags
	}
}

// Add records an add of v, under a tag that is unique to that add. It has no
// effect if the tag is already present or has been removed.
func (s *Set[V, T]) Add(v V, tag T) {
	if tags := s.tags(v); !s.isRemoved(tag) && !slices.Contains(tags, tag) {
		s.setTags(v, append(tags, tag))
	}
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
func (s *Set[V, T]) Tags(v V) []T { return slices.Clip(s.tags(v)) }

// Has reports whether v has a live tag.
func (s *Set[V, T]) Has(v V) bool { return len(s.tags(v)) > 0 }

// Len returns the number of values.
func (s *Set[V, T]) Len() int { return min(len(s.firstTags), 1) + len(s.others) }

// All yields each value with its [Set.Tags], in no particular order. The loop
// may call Remove.
func (s *Set[V, T]) All() iter.Seq2[V, []T] {
	return func(yield func(V, []T) bool) {
		if len(s.firstTags) > 0 && !yield(s.first, slices.Clip(s.firstTags)) {
			return
		}
		for v, tags := range s.others {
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
	for v := range s.All() {
		s.prune(v)
	}
	for v, tags := range o.All() {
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
	if tags := s.tags(v); slices.ContainsFunc(tags, s.isRemoved) {
		s.setTags(v, slices.DeleteFunc(slices.Clone(tags), s.isRemoved))
	}
}
