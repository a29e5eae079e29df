package crdt

import (
	"cmp"
	"crypto/sha256"
	"iter"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/limits"
)

// Position is a place in the order of rows: by subject, then predicate, then
// the register's row, then the set's by value, then the appended entries. The
// zero Position is the start.
type Position struct {
	Slot
	// Value is empty for the register's row.
	Value []byte
}

// Position returns the place of r.
func (r *Row) Position() Position {
	p := Position{Slot: Slot{r.Subject, r.Predicate}}
	if r.Many || r.entry != "" {
		p.Value = []byte(sortKey(cmp.Or(r.entry, r.Object)))
	}
	return p
}

// sortKey stands for a value in a Position, which has to fit in a URL.
func sortKey(object string) string {
	const prefix = 128
	if len(object) <= prefix {
		return object
	}
	hash := sha256.Sum256([]byte(object))
	return object[:prefix] + string(hash[:])
}

// Filter selects rows. An empty field matches everything.
type Filter struct {
	Slot
	// SubjectPrefix keeps the subjects that begin with it.
	SubjectPrefix string
	// ObjectContains keeps the values that hold it, byte for byte.
	ObjectContains string
	// OnePerSubject keeps the first row of each subject, and does not visit the rest.
	OnePerSubject bool
	// After skips the rows up to and including it.
	After Position
	// Match, if set, picks among the rest.
	Match func(subject, predicate, object string) bool
	// States, in a governed namespace, selects the records in any of them, and
	// not only the validated one. Owner then keeps those of one owner.
	States []State
	Owner  string
	// Vectors puts each claim's vector in its row.
	Vectors bool

	only *node // see Store.Row
}

// NewFilter selects by names as a caller gave them. Either may be empty, but not
// blank, which is more likely a slip than a wish for everything.
func NewFilter(subject, predicate string) (f Filter, err error) {
	f.Slot = SlotKey(subject, predicate)
	if subject != "" {
		err = CheckText("subject", f.Subject, limits.TermBytes)
	}
	if predicate != "" && err == nil {
		err = CheckText("predicate", f.Predicate, limits.TermBytes)
	}
	return f, err
}

// Narrow sets SubjectPrefix and ObjectContains as a caller gave them. Either may
// be empty, and their white space counts.
func (f *Filter) Narrow(prefix, contains string) error {
	f.SubjectPrefix, f.ObjectContains = norm.NFC.String(prefix), contains
	return cmp.Or(
		CheckSize("subject_prefix", len(f.SubjectPrefix), limits.TermBytes, "bytes"),
		CheckSize("object_contains", len(contains), limits.QueryBytes, "bytes"),
	)
}

// Rows yields the current values that f selects, in order.
func (s *Store) Rows(v View, f Filter) iter.Seq[Row] {
	if s.governed(&v) {
		return s.clerk(v).rows(f)
	}
	if f.OnePerSubject {
		return s.firstRows(v, f)
	}
	return func(yield func(Row) bool) {
		for sl := range s.selected(&f) {
			if sl = v.Past.of(sl); sl == nil || !s.slotRows(&v, sl, &f, yield) {
				return
			}
		}
	}
}

func (s *Store) firstRows(v View, f Filter) iter.Seq[Row] {
	f.OnePerSubject = false
	return func(yield func(Row) bool) {
		for rest, found := f, true; found; {
			// No subject lies between this one and the last.
			rest.After, found = Position{Subject: rest.After.Subject + "\x00"}, false
			for row := range s.Rows(v, rest) {
				rest.After.Subject, found = row.Subject, yield(row)
				break
			}
		}
	}
}

// Lone is a slot that has just one claim, which never expires. Under no rules, reading
// it takes no judging. It is good until the store changes.
type Lone struct {
	store *Store
	slot  *slot
	view  *View
}

// Lone reports whether the slot is one. Only v's Name matters.
func (s *Store) Lone(key Slot, v *View) (_ Lone, ok bool) {
	sl := s.slots.get(key)
	return Lone{s, sl, v}, sl != nil && sl.lone()
}

// Object returns the value.
func (l Lone) Object() string { return l.slot.register.all()[0].object }

// Rows returns what Store.Rows would.
func (l Lone) Rows() []Row {
	rows := make([]Row, 1)
	l.store.showLone(&rows[0], l.slot, l.view.Name)
	return rows
}

func (sl *slot) lone() bool { return sl.register.len() == 1 && sl.set() == nil && !sl.expiring() }

func (s *Store) showLone(row *Row, sl *slot, name func(delta.Author) string) {
	row.Version = sl.version()
	sl.register.all()[0].show(&row.Claim, s.namespace, sl.Slot, name)
}

// selected yields the slots that f's names and position allow, in order.
func (s *Store) selected(f *Filter) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		if f.Subject != "" && f.Predicate != "" {
			if sl := s.slots.get(f.Slot); sl != nil && sl.Compare(f.After.Slot) >= 0 && strings.HasPrefix(sl.Subject, f.SubjectPrefix) {
				yield(sl)
			}
			return
		}
		start := Slot{Subject: max(f.Subject, f.SubjectPrefix)}
		if start.Compare(f.After.Slot) < 0 {
			start = f.After.Slot
		}
		for sl := range s.order.from(&s.slots, start) {
			if f.Subject != "" && sl.Subject != f.Subject || !strings.HasPrefix(sl.Subject, f.SubjectPrefix) {
				return
			}
			if (f.Predicate == "" || sl.Predicate == f.Predicate) && !yield(sl) {
				return
			}
		}
	}
}

func (s *Store) slotRows(v *View, sl *slot, f *Filter, yield func(Row) bool) bool {
	matches := func(object string) bool {
		return strings.Contains(object, f.ObjectContains) && (f.Match == nil || f.Match(sl.Subject, sl.Predicate, object))
	}
	var after string
	if sl.Slot == f.After.Slot {
		after = string(f.After.Value)
	}
	j := s.judge(v, sl)
	j.only, j.vectors = f.only, f.Vectors
	if j.hasRow() && sl.Slot != f.After.Slot && matches(j.value()) && !yield(j.registerRow()) {
		return false
	}
	if sl.set() == nil && j.Name != Merge {
		return true
	}
	type value struct {
		key    string
		claims []*node
	}
	var values []value
	for key, claims := range j.coexisting() {
		if key = sortKey(key); key > after && matches(claims[0].object) {
			values = append(values, value{key, claims})
		}
	}
	slices.SortFunc(values, func(a, b value) int { return cmp.Compare(a.key, b.key) })
	j.Strategy = defaultStrategy // These do not compete, so the surest leads whatever the rule.
	for _, x := range values {
		if top := j.surest(x.claims); top != nil {
			row := j.row(top, x.claims)
			if row.Many = true; top.kind == delta.Append {
				row.entry = x.key
			}
			if !yield(row) {
				return false
			}
		}
	}
	return true
}

// hasRow reports whether the register shows as one row.
func (j *judge) hasRow() bool { return len(j.claims) > 0 && j.Name != Merge }

// value returns the object of that row, which is empty in a dispute.
func (j *judge) value() string {
	if j.winner == nil {
		return ""
	}
	return j.winner.object
}

// coexisting yields the values that have rows of their own, with their claims.
func (j *judge) coexisting() iter.Seq2[string, []*node] {
	return func(yield func(string, []*node) bool) {
		var merged map[string][]*node
		if j.Name == Merge {
			merged = map[string][]*node{}
			for _, n := range j.claims {
				merged[n.object] = append(merged[n.object], n)
			}
		}
		values := j.slot.values()
		if j.only != nil {
			values = j.slot.value(j.only.setKey())
		}
		for key, tags := range values {
			if also := merged[key]; also != nil {
				merged[key] = append(also, tags...)
			} else if key != j.value() && !yield(key, tags) {
				return
			}
		}
		for key, claims := range merged {
			if !yield(key, claims) {
				return
			}
		}
	}
}

// countRows counts what slotRows yields with no filter.
func (s *Store) countRows(v *View, sl *slot) (count int) {
	j := s.judge(v, sl)
	for _, claims := range j.coexisting() {
		if j.surest(claims) != nil {
			count++
		}
	}
	if j.hasRow() {
		count++
	}
	return count
}

// countFixed is countRows for a slot that does not vary.
func (sl *slot) countFixed() (count int) {
	if sl.set() != nil {
		count = sl.set().Len()
	}
	return count + sl.register.len()
}

func (j *judge) registerRow() Row {
	beside := j.claims
	if tags := j.slot.tags(j.value()); len(tags) > 0 {
		beside = slices.Concat(beside, tags)
	}
	return j.row(j.winner, beside)
}

// row shows top, which is nil in a dispute, with the claims beside it. An author
// that repeats a value is shown once.
func (j *judge) row(top *node, claims []*node) Row {
	row := Row{Version: j.slot.version()}
	if top != nil && j.vectors {
		row.Vector = top.extra.vector()
	}
	if top == nil {
		row.Namespace, row.Subject, row.Predicate, row.Dispute = j.store.namespace, j.slot.Subject, j.slot.Predicate, j.dispute
	} else if row.Claim = j.claim(top); len(claims) == 1 {
		return row
	}
	type stance struct {
		author delta.Author
		object string
	}
	shown := map[stance]bool{}
	if top != nil {
		shown[stance{top.origin.author, top.object}] = true
	}
	for _, n := range j.ranked(claims) {
		o := stance{n.origin.author, n.object}
		if shown[o] || n.expired(j.view.Now) {
			continue
		}
		shown[o] = true
		if top != nil && j.agree(n, top) {
			row.Agreeing = append(row.Agreeing, j.claim(n))
		} else {
			row.Rivals = append(row.Rivals, Rival{j.claim(n), j.explain(n)})
		}
	}
	return row
}

func (j *judge) claim(n *node) (c Claim) {
	n.show(&c, j.store.namespace, j.slot.Slot, j.view.Name)
	return c
}

// show fills in c, which is zero.
func (n *node) show(c *Claim, ns string, key Slot, name func(delta.Author) string) {
	c.ID, c.Namespace, c.Subject, c.Predicate = n.id(), ns, key.Subject, key.Predicate
	c.Object, c.Confidence, c.Many = n.object, n.confidence.Float(), !competes(n.kind)
	c.Agent, c.Author, c.Time = name(n.origin.author), n.origin.author, n.origin.stamp.Time()
	if n.extra != nil {
		c.Provenance = n.extra.provenance()
	}
}

func (j *judge) claimOrNil(n *node) *Claim {
	if n == nil {
		return nil
	}
	c := new(Claim)
	n.show(c, j.store.namespace, j.slot.Slot, j.view.Name)
	return c
}
