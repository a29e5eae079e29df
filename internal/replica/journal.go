package replica

import "github.com/factmesh/factmesh/eventlog"

// withheld is the position of a delta that cannot be read yet.
const withheld = -1

// journal says at which position in arrival order each delta took its present
// effect. That is usually where it arrived. It is later for one that had to wait
// for its key or its content, or whose verdict changed. Watchers follow the
// journal, so none of those passes them by. Keys and verdicts come through the
// log, so reopening builds the same journal.
type journal struct {
	marks   []mark                    // by the position at which a delta first arrived
	revised map[int][]*eventlog.Entry // earlier deltas that took effect at a position
}

type mark struct {
	at      int
	counts  bool
	flipped bool // its verdict has changed since it arrived
}

func (j *journal) now() int { return len(j.marks) - 1 }

// arrive opens the next position.
func (j *journal) arrive(e *eventlog.Entry, counts bool) {
	j.marks = append(j.marks, mark{at: withheld, counts: counts})
	if e.Pos == j.now() {
		j.marks[e.Pos].at = e.Pos
	}
}

func (j *journal) withhold(e *eventlog.Entry) { j.marks[e.Pos].at = withheld }

// revise moves e's effect to the present position.
func (j *journal) revise(e *eventlog.Entry) {
	if j.revised == nil {
		j.revised = map[int][]*eventlog.Entry{}
	}
	if m := &j.marks[e.Pos]; m.at != j.now() {
		m.at, j.revised[j.now()] = j.now(), append(j.revised[j.now()], e)
	}
}

// judge records e's verdict, and reports whether that is a change.
func (j *journal) judge(e *eventlog.Entry, counts bool) bool {
	m := &j.marks[e.Pos]
	if m.counts == counts {
		return false
	}
	if m.counts = counts; m.at != withheld {
		j.flip(e)
	}
	return true
}

// flip records that the verdict on e, or on one of its operations, has changed.
func (j *journal) flip(e *eventlog.Entry) {
	j.marks[e.Pos].flipped = true
	j.revise(e)
}

func (j *journal) counts(e *eventlog.Entry) bool { return j.marks[e.Pos].counts }
