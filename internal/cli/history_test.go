package cli

import (
	"reflect"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

// line runs a command whose arguments hold no spaces, and squeezes its output.
func (s *shell) line(command string) string {
	s.t.Helper()
	return strings.Join(strings.Fields(s.ok(strings.Fields(command)...)), " ")
}

func TestEveryRuleHasAFlag(t *testing.T) {
	var rules acl.Rules
	for _, r := range rulesOf(&rules) {
		r.lift()
	}
	for field, value := range reflect.ValueOf(rules).Fields() {
		if value.IsNil() {
			t.Errorf("rulesOf lacks %s", field.Name)
		}
	}
}

func TestRulesAreSetAndLifted(t *testing.T) {
	s := newShell(t)
	s.daemon()
	holds(t, s.line("namespace set n --strategy confidence --half-life 2d --retention 30d"), "n 0 eventual strategy confidence with a half-life of 2d; retention 30d")
	holds(t, s.line("namespace set n --predicate p --strategy freshest --sources a,b --owner admin --append-only"), "n p strategy freshest among a, b; owner admin; append-only")
	holds(t, s.line("namespace set m --strategy authority --authority admin"), "strategy authority of admin")
	s.line("namespace set n --predicate p --lift strategy,owner --append-only=false")
	s.line("namespace set n --lift strategy --lift retention")
	if got := s.line("namespace list n"); !strings.HasSuffix(got, "RULES n 0 eventual the defaults") {
		t.Error(got)
	}
	holds(t, s.line("events n"), "rules of p: strategy lifted; owner lifted; append-only lifted")
	for says, flags := range map[string][]string{
		"name a rule": nil, "--strategy needs a name": {"--half-life", "1h"}, "must be one of": {"--strategy", "loudest"},
		"--lift takes a rule away": {"--owner", ""}, "--predicate is empty": {"--predicate", "", "--append-only"},
		`not "all"`: {"--lift", "all"}, "both set and lifted": {"--owner", "admin", "--lift", "owner"}, "no such agent": {"--owner", "nobody"},
	} {
		s.fails(says, append([]string{"namespace", "set", "n"}, flags...)...)
	}
}

func TestADisputeFromStartToFinish(t *testing.T) {
	s := newShell(t)
	s.daemon()
	s.line("agent add other --write n")
	s.line("namespace set n --strategy manual")
	first := printed[crdt.Result](s, "put", "n", "s", "p", "A", "--confidence", "0.6", "--source", "plan")
	holds(t, s.line("put n s p B --as other --dry-run"), "keep_existing", "nothing was written")
	holds(t, s.line("get n"), "s p A 0.6 admin")
	s.line("put n s p B --as other")
	holds(t, s.line("get n"), "s p (disputed)", "claim: B (other, 1) claim: A (admin, 0.6)")
	holds(t, s.line("conflicts"), "n s p value", "manual")

	s.line("namespace set n --lift strategy")
	s.line("trust set other 0.5 --namespace n")
	holds(t, s.line("trust list"), "other n 0.5")
	holds(t, s.line("why n s p"), "current A admin 0.6 0.6 plan", "lost B other 1 0.5", "confidence times trust")
	s.fails("not a number", "trust", "set", "other", "NaN")
	s.line("trust lift other --namespace n")
	holds(t, s.line("resolve n s p --strategy authority --authority admin"), "current A (admin, 0.6)")
	s.fails("resolved against this value", "put", "n", "s", "p", "B", "--as", "other", "--idempotency-key", "again")
	holds(t, s.line("refusals"), "other n s p overruled", "again")

	holds(t, s.line("undo"), "current B (other, 1)")
	holds(t, s.line("redo"), "current A (admin, 0.6)")
	s.fails("admin has changed", "undo", "--as", "other")
	s.fails("is not an ID", "undo", "")
	// A time as events prints it takes in its event.
	when := strings.Fields(s.line("events n s p --limit 1"))[6]
	for _, at := range []string{first.ID.String(), when} {
		holds(t, s.line("replay n --at "+at), "s p A 0.6 admin "+string(first.Version))
	}
	if events := printed[peer.EventPage](s, "events", "--agent", "other", "--since", when, "--until", "2999-01-01").Events; len(events) != 1 {
		t.Errorf("got %+v", events)
	}

	watch := s.start("watch", "--cursor", "start")
	watch.until("set_rules  n  rules of the namespace: strategy manual")
	watch.until("redo  n  s p")
	s.line("erase n s")
	watch.until("erase  n  erases operations: 5")
}
