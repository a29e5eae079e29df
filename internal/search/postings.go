package search

import (
	"hash/maphash"
	"slices"
)

// doc numbers a row within one index, in the order that it was entered.
type doc uint32

// gone is the new number of a row that a compaction drops.
const gone = ^doc(0)

// posting is a row, and how often it holds a term. Postings sort as rows do.
type posting uint32

const (
	countBits = 4
	mostCount = 1<<countBits - 1
)

func newPosting(d doc, count int) posting {
	return posting(d)<<countBits | posting(min(count, mostCount))
}

func (p posting) doc() doc   { return doc(p >> countBits) }
func (p posting) count() int { return int(p & mostCount) }

// seek returns the postings from row d on. It gallops, so a short step is cheap.
func seek(list []posting, d doc) []posting {
	reach := 1
	for reach < len(list) && list[reach].doc() < d {
		reach *= 2
	}
	i, _ := slices.BinarySearch(list[reach/2:min(reach, len(list))], newPosting(d, 0))
	return list[reach/2+i:]
}

// countIn returns how often row d holds the term that list is of.
func countIn(list []posting, d doc) int {
	if i, _ := slices.BinarySearch(list, newPosting(d, 0)); i < len(list) && list[i].doc() == d {
		return list[i].count()
	}
	return 0
}

// term is a hash of something that rows are looked up by. With five million in
// an index, one lookup in ten million meets a stranger. The seed is this
// process's own, so that nobody can choose words that collide.
type term uint64

const bucketBits = 14

var termSeed = maphash.MakeSeed()

// role keeps apart the terms for one value in different uses.
type role uint8

const (
	asWord role = iota
	asLead
	asDate
	asMark
	asSlot
	asSubject
	asPredicate
	asObject
	asConversation
)

func termOf[T comparable](r role, v T) term {
	return term(maphash.Comparable(termSeed, v)>>(32-bucketBits)) ^ term(r)
}

// postings lists the rows that hold each term. Most terms are identifiers that
// one row holds, and a list for each would cost ten times its content. So a term
// has its own only once it is common, and until then takes 8 bytes a row in a
// sorted bucket. The zero value is empty.
type postings struct {
	common map[term]*[]posting
	// rare goes by the top of a term. An entry is the rest of it, and a posting.
	rare map[uint16][]uint64
}

const commonRows = 32

// span returns t's bucket, and where its entries are in that.
func (p *postings) span(t term) (bucket []uint64, from, to int) {
	bucket = p.rare[uint16(t>>32)]
	from, _ = slices.BinarySearch(bucket, uint64(t)<<32)
	for to = from; to < len(bucket) && uint32(bucket[to]>>32) == uint32(t); {
		to++
	}
	return bucket, from, to
}

// add enters a row that is later than any that t has.
func (p *postings) add(t term, at posting) {
	if list := p.common[t]; list != nil {
		*list = append(*list, at)
		return
	}
	if p.rare == nil {
		p.common, p.rare = map[term]*[]posting{}, map[uint16][]uint64{}
	}
	bucket, from, to := p.span(t)
	if to-from+1 == commonRows {
		p.common[t] = new(append(p.get(t), at))
		p.rare[uint16(t>>32)] = slices.Delete(bucket, from, to)
		return
	}
	if n := len(bucket); n == cap(bucket) { // append would double it.
		bucket = append(slices.Grow([]uint64(nil), n+n/8+1), bucket...)
	}
	p.rare[uint16(t>>32)] = slices.Insert(bucket, to, uint64(t)<<32|uint64(at))
}

// get returns t's rows in order, dropped ones too. The caller must not change them.
func (p *postings) get(t term) (list []posting) {
	if list := p.common[t]; list != nil {
		return *list
	}
	bucket, from, to := p.span(t)
	for _, entry := range bucket[from:to] {
		list = append(list, posting(entry))
	}
	return list
}

// renumber gives row d the number to[d], which keeps their order.
func (p *postings) renumber(to []doc) {
	for t, list := range p.common {
		if *list = renumbered(*list, to); len(*list) == 0 {
			delete(p.common, t)
		}
	}
	for key, bucket := range p.rare {
		p.rare[key] = renumbered(bucket, to)
	}
}

// renumbered works in place, on entries whose low 32 bits are a posting.
func renumbered[E posting | uint64](entries []E, to []doc) []E {
	kept := entries[:0]
	for _, e := range entries {
		if old := posting(e); to[old.doc()] != gone {
			kept = append(kept, e^E(old^newPosting(to[old.doc()], old.count())))
		}
	}
	return kept
}

// kept works in place, on a value for each row.
func kept[T any](byRow []T, to []doc) []T {
	n := 0
	for d, v := range byRow {
		if to[d] != gone {
			byRow[n] = v
			n++
		}
	}
	return slices.Delete(byRow, n, len(byRow))
}
