package crdt

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// judge applies a strategy to one slot. All its arithmetic is on integers, so
// every CPU reaches the same verdict.
type judge struct {
	*Strategy
	store *Store
	view  *View
	slot  *slot
	// only and vectors are from the Filter, in a read of rows.
	only    *node
	vectors bool
	// claims are those in the register that have not expired.
	claims []*node
	// winner is nil if there are none, if all stand, or in a dispute.
	winner  *node
	dispute string
	// ballots has, in a vote, the value that each claim counts for.
	ballots map[*node]*tally
	// earned has, under Learned, the weight of each claim.
	earned map[*node]Weight
}

type tally struct {
	votes  int
	weight int64
}

var (
	defaultStrategy = &Strategy{Name: ByConfidence}
	emptySlot       = new(slot)
)

// judge settles sl, which may be nil, by the strategy that the rules give it.
func (s *Store) judge(v *View, sl *slot) judge {
	var chosen *Strategy
	if sl = cmp.Or(sl, emptySlot); v.Rules != nil && sl.register.len() > 0 {
		chosen = v.Rules.Strategy(s.namespace, sl.Predicate)
	}
	return s.judgeBy(cmp.Or(chosen, defaultStrategy), v, sl)
}

func (s *Store) judgeBy(strategy *Strategy, v *View, sl *slot) judge {
	j := judge{Strategy: strategy, store: s, view: v, slot: sl, claims: sl.register.all()}
	if sl.expiring() {
		j.claims = slices.DeleteFunc(slices.Clone(j.claims), func(n *node) bool { return n.expired(v.Now) })
	}
	if len(j.claims) == 0 || j.Name == Merge {
		return j
	}
	if j.Name == Learned {
		j.weigh()
	}
	if j.Name == Vote || j.Name == Learned {
		j.count()
	}
	top := j.claims[0]
	for _, n := range j.claims[1:] {
		if j.compare(n, top) > 0 {
			top = n
		}
	}
	name, isFunc := strings.CutPrefix(j.Name, FuncPrefix)
	switch {
	case !j.eligible(top):
		j.dispute = "no claim is from " + strings.Join(j.Sources, " or ")
	case !isFunc && j.Name != Manual || j.bestAgainst(top) == nil:
		j.winner = top
	case isFunc:
		j.ask(name)
	default:
		j.dispute = "the claims disagree, and the rule leaves it to someone to resolve"
	}
	return j
}

func (n *node) expired(now time.Time) bool { return n.expires() && !now.Before(n.extra.ExpiresAt) }

// compare puts the better claim last.
func (j *judge) compare(a, b *node) int {
	c := 0
	switch j.Name {
	case LWW:
		return compareOrder(a, b)
	case Freshest:
		if ea, eb := j.eligible(a), j.eligible(b); ea && !eb {
			return 1
		} else if eb && !ea {
			return -1
		}
		return cmp.Or(a.observed().Compare(b.observed()), compareOrder(a, b))
	case ByAuthority:
		c = cmp.Compare(j.rank(b), j.rank(a))
	case Vote, Learned:
		c = cmp.Compare(j.tally(a).weight, j.tally(b).weight)
	}
	if c == 0 {
		c = cmp.Compare(j.aged(a), j.aged(b))
	}
	if c == 0 {
		c = compareOrder(a, b)
	}
	return c
}

// ranked returns a copy of claims, best first.
func (j *judge) ranked(claims []*node) []*node {
	claims = slices.Clone(claims)
	slices.SortFunc(claims, func(a, b *node) int { return j.compare(b, a) })
	return claims
}

// agree reports whether two claims are of the same value.
func (j *judge) agree(a, b *node) bool {
	return a.object == b.object || j.ballots[a] != nil && j.ballots[a] == j.ballots[b]
}

// bestAgainst returns the best claim that disagrees with n, or nil.
func (j *judge) bestAgainst(n *node) (top *node) {
	for _, x := range j.claims {
		if !j.agree(x, n) && (top == nil || j.compare(x, top) > 0) {
			top = x
		}
	}
	return top
}

// surest returns the unexpired claim of one value that its row shows, or nil.
func (j *judge) surest(claims []*node) (top *node) {
	for _, n := range claims {
		if !n.expired(j.view.Now) && (top == nil || cmp.Or(cmp.Compare(j.score(n), j.score(top)), compareOrder(n, top)) > 0) {
			top = n
		}
	}
	return top
}

func (j *judge) trust(n *node) Weight {
	trust := FullTrust
	if j.view.Rules != nil {
		trust = j.view.Rules.Trust(j.store.namespace, n.origin.author)
	}
	if earned, ok := j.earned[n]; ok {
		return Weight(min(uint64(trust)*uint64(earned)/uint64(FullTrust), uint64(MaxTrust)))
	}
	return trust
}

func (j *judge) weigh() {
	ratings := j.store.ratingsIn(j.view)
	j.earned = make(map[*node]Weight, len(j.claims))
	for _, n := range j.claims {
		j.earned[n] = ratings.weight(opinion{Author: n.origin.author, Value: valueMark(n.object)})
	}
}

// score is confidence times trust, in billionths.
func (j *judge) score(n *node) int64 {
	return int64(n.confidence) * int64(j.trust(n)) / int64(FullTrust)
}

// logBits is the precision of the logarithms that a half-life is applied to.
const logBits = 20

// aged orders claims as their scores do after decay. Since
// score·2^-((now-t)/h) = 2^(log2 score + t/h) / 2^(now/h), the reader's clock
// cancels out and the exponent is enough.
func (j *judge) aged(n *node) int64 {
	score := j.score(n)
	if j.HalfLife == 0 {
		return score
	}
	if score == 0 {
		return math.MinInt64
	}
	hi, lo := bits.Mul64(uint64(max(n.written().UnixMicro(), 0)), 1<<logBits)
	halvings, _ := bits.Div64(hi, lo, uint64(time.Duration(j.HalfLife).Microseconds()))
	return log2(uint64(score)) + int64(halvings)
}

// log2 returns the logarithm of x in fixed point. Each squaring of the mantissa
// doubles the logarithm, and so brings one more of its bits into view.
func log2(x uint64) int64 {
	log := int64(bits.Len64(x) - 1)
	x <<= bits.LeadingZeros64(x)
	for range logBits {
		x, _ = bits.Mul64(x, x)
		if log <<= 1; x>>63 == 1 {
			log++
		} else {
			x <<= 1
		}
	}
	return log
}

// written is never before a claim that n's author saw, so a clock set far ahead
// gives no lasting advantage.
func (n *node) written() time.Time { return n.latest().stamp.Time() }

func (n *node) observed() time.Time {
	if n.extra == nil || n.extra.ObservedAt.IsZero() {
		return n.written()
	}
	return n.extra.ObservedAt
}

func (j *judge) eligible(n *node) bool {
	return len(j.Sources) == 0 || n.extra != nil && slices.Contains(j.Sources, n.extra.Source)
}

// rank returns the author's place in Authority, or the length of that list.
func (j *judge) rank(n *node) int {
	key := n.origin.author.String()
	for i, who := range j.Authority {
		role, isRole := strings.CutPrefix(who, RolePrefix)
		if who == key || isRole && j.view.Rules != nil && j.view.Rules.HasRole(n.origin.author, role) {
			return i
		}
	}
	return len(j.Authority)
}

// count holds the vote. An agent that wrote on two peers at once has two claims,
// and votes with the later.
func (j *judge) count() {
	j.ballots = make(map[*node]*tally, len(j.claims))
	tallies, latest := map[string]*tally{}, map[delta.Author]*node{}
	for _, n := range j.claims {
		value := loosely(n.object)
		if tallies[value] == nil {
			tallies[value] = new(tally)
		}
		j.ballots[n] = tallies[value]
		if other := latest[n.origin.author]; other == nil || compareOrder(n, other) > 0 {
			latest[n.origin.author] = n
		}
	}
	for _, n := range latest {
		j.ballots[n].votes++
		j.ballots[n].weight += j.score(n)
	}
}

func (j *judge) tally(n *node) tally {
	if t := j.ballots[n]; t != nil {
		return *t
	}
	return tally{} // an added value, which has no vote
}

// ask leaves the choice to a function of the host program.
func (j *judge) ask(name string) {
	pick := j.view.Funcs[name]
	if pick == nil {
		j.dispute = fmt.Sprintf("this peer lacks the strategy function %q; read on one whose program registers it", name)
		return
	}
	nodes := slices.SortedFunc(slices.Values(j.claims), compareOrder)
	claims := make([]Claim, len(nodes))
	for i, n := range nodes {
		claims[i] = j.claim(n)
	}
	// A panic would unwind a commit that other writers share.
	defer func() {
		if recover() != nil {
			j.dispute = fmt.Sprintf("the strategy function %q panicked", name)
		}
	}()
	if i := pick(claims); 0 <= i && i < len(nodes) {
		j.winner = nodes[i]
	} else {
		j.dispute = fmt.Sprintf("the strategy function %q picked no winner", name)
	}
}
