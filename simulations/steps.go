package simulations

import (
	"reflect"
	"slices"
)

// Step is one thing that happens in a scenario. Only Wait, Settle and Declare take time.
//
// A step must make sense in any state, since shrinking takes out the steps
// around it: a write to a peer that is down is refused, and that is no violation.
type Step interface {
	check(*cast) error
	// apply does the step, and says what happened through run.say.
	apply(*run)
}

type stepKind struct {
	// word names it in a file. Given a bare value, the value is its first field.
	word string
	zero Step
	// virtual is set if real peers cannot do it.
	virtual bool
}

var stepKinds = []stepKind{
	{word: "write", zero: Write{}},
	{word: "correct", zero: Correct{}},
	{word: "add", zero: Add{}},
	{word: "remove", zero: Remove{}},
	{word: "retract", zero: Retract{}},
	{word: "delete", zero: Delete{}},
	{word: "resolve", zero: Resolve{}},
	{word: "undo", zero: Undo{}},
	{word: "redo", zero: Redo{}},
	{word: "rules", zero: Rules{}},
	{word: "trust", zero: Trust{}},
	{word: "propose", zero: Propose{}},
	{word: "approve", zero: Approve{}},
	{word: "withdraw", zero: Withdraw{}},
	{word: "report", zero: Report{}},
	{word: "do", zero: Do{}},
	{word: "grant", zero: Grant{}, virtual: true},
	{word: "revoke", zero: Revoke{}, virtual: true},
	{word: "expel", zero: Expel{}, virtual: true},
	{word: "role", zero: Role{}, virtual: true},
	{word: "appoint", zero: Appoint{}, virtual: true},
	{word: "dismiss", zero: Dismiss{}, virtual: true},
	{word: "take_back", zero: TakeBack{}, virtual: true},
	{word: "erase", zero: Erase{}, virtual: true},
	{word: "retain", zero: Retain{}, virtual: true},
	{word: "read", zero: Read{}},
	{word: "expect", zero: Expect{}},
	{word: "wait", zero: Wait{}},
	{word: "settle", zero: Settle{}},
	{word: "partition", zero: Partition{}},
	{word: "flap", zero: Flap{}},
	{word: "cut", zero: Cut{}, virtual: true},
	{word: "network", zero: Network{}, virtual: true},
	{word: "heal", zero: Heal{}},
	{word: "crash", zero: Crash{}},
	{word: "restart", zero: Restart{}},
	{word: "join", zero: Join{}},
	{word: "clock", zero: Clock{}},
	{word: "lie", zero: Lie{}, virtual: true},
	{word: "disk", zero: Disk{}, virtual: true},
	{word: "backup", zero: Backup{}},
	{word: "restore", zero: Restore{}},
	{word: "declare", zero: Declare{}, virtual: true},
	{word: "call", zero: Call{}, virtual: true},
	{word: "voter", zero: Voter{}, virtual: true},
	{word: "depose", zero: Depose{}, virtual: true},
	{word: "recover", zero: Recover{}, virtual: true},
	{word: "careless", zero: Careless{}, virtual: true},
	{word: "wipe", zero: Wipe{}, virtual: true},
}

func findKind(match func(stepKind) bool) *stepKind {
	if i := slices.IndexFunc(stepKinds, match); i >= 0 {
		return &stepKinds[i]
	}
	return nil
}

func kindOf(step Step) *stepKind {
	return findKind(func(k stepKind) bool { return reflect.TypeOf(k.zero) == reflect.TypeOf(step) })
}
