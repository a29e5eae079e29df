package crdt

import (
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
)

// forger folds operations as they are given, without the checks of an honest writer.
type forger struct {
	*Store
	Rulebook // only Governed is asked
	count    uint64
}

func (*forger) Governed(string) bool { return true }

func (f *forger) view() View {
	return View{Now: time.Unix(0, 0), Name: delta.Author.String, Rules: f}
}

func (f *forger) fold(author byte, kind delta.Kind, subject, object string, x Extra) ID {
	f.count++
	c := Content{Kind: kind, Slot: Slot{subject, "is"}, Object: object, Extra: &x}
	d := &delta.Delta{Author: delta.Author{author}, Ops: []delta.Op{{Kind: kind, Links: f.Tips(c.Slot)}}}
	binary.BigEndian.PutUint64(d.ID[:], f.count)
	f.Link(d)
	f.Fold(d.OpID(0), &c, true)
	if err := f.Refold(nil); err != nil {
		panic(err)
	}
	return d.OpID(0)
}

func (f *forger) propose(subject string, derivedFrom ...ID) ID {
	return f.fold(1, delta.Propose, subject, fmt.Sprint("text ", f.count), Extra{Source: "s", DerivedFrom: derivedFrom})
}

func (f *forger) name(author byte, kind delta.Kind, subject string, id ID) ID {
	f.fold(author, kind, subject, "", Extra{Terms: &Terms{Record: id}})
	return id
}

func TestEveryPeerHoldsApprovalsToTheRules(t *testing.T) {
	f := &forger{Store: NewStore("n")}
	f.name(1, delta.Approve, "own", f.propose("own"))
	f.name(2, delta.Approve, "guess", f.fold(1, delta.Propose, "guess", "DNS", Extra{}))
	f.name(2, delta.Approve, "elsewhere", f.propose("here"))
	var next ID // A record that derives from itself.
	binary.BigEndian.PutUint64(next.Delta[:], f.count+1)
	f.name(2, delta.Approve, "circle", f.propose("circle", next))
	if n := f.Count(f.view()); n != 0 {
		t.Fatalf("%d records are validated", n)
	}

	kept := f.name(2, delta.Approve, "kept", f.propose("kept"))
	f.name(1, delta.Rescind, "kept", kept)
	f.name(1, delta.Approve, "kept", f.name(3, delta.Rescind, "kept", f.propose("kept")))
	var states []State
	for row := range f.Rows(f.view(), Filter{Subject: "kept", States: RecordStates()}) {
		states = append(states, row.Record.State)
	}
	if fmt.Sprint(states) != "[validated proposed]" {
		t.Fatalf("the states are %v", states)
	}
}

// Each summary derives from the two before it, so a walk of every path would not end.
func TestAWithdrawalReachesTheEndOfALongChain(t *testing.T) {
	const length = 5000
	f := &forger{Store: NewStore("n")}
	var chain []ID
	for i := range length {
		chain = append(chain, f.name(2, delta.Approve, fmt.Sprint(i), f.propose(fmt.Sprint(i), chain[max(0, i-2):]...)))
	}
	f.Touched(length)
	before := f.Count(f.view())
	f.name(2, delta.Withdraw, "0", chain[0])
	if after, touched := f.Count(f.view()), len(f.Touched(length)); before != length || after != 0 || touched != length {
		t.Fatalf("%d were validated, %d still are, and an index hears of %d", before, after, touched)
	}
}

func BenchmarkApprovalInALongHistory(b *testing.B) {
	for _, records := range []int{10, 1000} {
		b.Run(fmt.Sprint(records), func(b *testing.B) {
			f := &forger{Store: NewStore("n")}
			for range records {
				f.name(2, delta.Approve, "s", f.propose("s"))
			}
			for b.Loop() {
				f.ledger.note(f.slots.get(Slot{"s", "is"}))
				f.settleLedger()
			}
		})
	}
}
