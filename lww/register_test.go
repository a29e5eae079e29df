package lww

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/internal/laws"
)

type write struct {
	value int
	at    hlc.Timestamp
	id    string
}

type view struct {
	value   int
	at      hlc.Timestamp
	written bool
}

func TestLaws(t *testing.T) {
	laws.Suite[*Register[int], write]{
		Generate: func(r *rand.Rand) (history []write) {
			for value, id := range r.Perm(r.IntN(8)) {
				at := hlc.Timestamp{Wall: r.Int64N(3) - 2, Logical: r.Uint32N(2)}
				history = append(history, write{value, at, strconv.Itoa(id)})
			}
			return history
		},
		New:   func() *Register[int] { return new(Register[int]) },
		Apply: func(r *Register[int], w write) { r.Set(w.value, w.at, w.id) },
		View: func(r *Register[int]) any {
			value, written := r.Get()
			return view{value, r.Stamp(), written}
		},
		Merge: (*Register[int]).Merge,
		Model: func(history []write) any {
			if len(history) == 0 {
				return view{}
			}
			w := slices.MaxFunc(history, func(a, b write) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.id, b.id)) })
			return view{w.value, w.at, true}
		},
	}.Check(t)
}

func TestSetReportsWhetherTheWriteIsCurrent(t *testing.T) {
	var r Register[int]
	for _, c := range []struct {
		wall    int64
		id      string
		current bool
	}{{-5, "", true}, {1, "b", true}, {1, "b", true}, {1, "a", false}, {0, "z", false}, {1, "c", true}} {
		if got := r.Set(0, hlc.Timestamp{Wall: c.wall}, c.id); got != c.current {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
