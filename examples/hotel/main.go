// A hotel with three desks keeps notes (eventual), a count of towels (optimistic)
// and its rooms (locked), through a partition.
//
//	go run ./examples/hotel
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/peer"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// desk is a peer and its agent.
type desk struct {
	*peer.Agent
	peer *peer.Peer
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "factmesh-hotel")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// The front desk founds the network. All three vote, so any two can go on.
	var desks []desk
	for _, name := range []string{"front", "phone", "annex"} {
		option := peer.Name(name)
		if len(desks) > 0 {
			ticket, err := desks[0].peer.Invite(ctx, name, acl.Permissions{Write: []string{"*"}})
			if err != nil {
				return err
			}
			option = peer.Join(ticket)
		}
		p, err := peer.Open(ctx, filepath.Join(dir, name), option)
		if err != nil {
			return err
		}
		defer p.Close()
		agent, err := p.Agent(name)
		if err != nil {
			return err
		}
		desks = append(desks, desk{agent, p})
		if err := desks[0].AddVoter(ctx, p.ID()); err != nil {
			return err
		}
	}
	front, phone, annex := desks[0], desks[1], desks[2]
	if err := errors.Join(front.SetConsistency(ctx, "stock", acl.Optimistic), front.SetConsistency(ctx, "rooms", acl.Locked)); err != nil {
		return err
	}
	// A peer that has not heard of a declaration takes the namespace for eventual.
	for _, d := range desks {
		for known := false; !known; time.Sleep(10 * time.Millisecond) {
			namespaces, err := d.Namespaces(ctx, "rooms")
			if err != nil {
				return err
			}
			known = namespaces[0].Consistency == acl.Locked
		}
	}

	fmt.Println("each desk counts in 10 towels, all at once")
	var counting errgroup.Group
	for _, d := range slices.Repeat(desks, 10) {
		counting.Go(func() error { return d.countTowel(ctx) })
	}
	if err := errors.Join(counting.Wait(), phone.show(ctx, "stock")); err != nil {
		return err
	}

	fmt.Println("two desks book room 1")
	front.book(ctx, "Room 1", "Ada")
	annex.book(ctx, "Room 1", "Ben")

	fmt.Println("the annex is cut off")
	annex.peer.Block(front.peer.ID(), phone.peer.ID())
	annex.book(ctx, "Room 2", "Cy")
	phone.book(ctx, "Room 2", "Di")
	note, err := annex.Write(ctx, "notes", crdt.Fact{Subject: "Annex", Predicate: "needs", Object: "more soap"})
	if err != nil {
		return err
	}
	fmt.Println("  annex still writes a note")

	fmt.Println("the annex is back, and the front desk moves a guest under a lease")
	annex.peer.Unblock(front.peer.ID(), phone.peer.ID())
	return errors.Join(annex.WaitReplicated(ctx, note.ID, 2), front.move(ctx, "Room 1", "Room 3"), annex.show(ctx, "rooms"), front.show(ctx, "notes"))
}

// countTowel loses no count, whoever else is counting.
func (d desk) countTowel(ctx context.Context) error {
	_, err := d.Update(ctx, "stock", "Towels", "count", func(current *crdt.Claim) (string, error) {
		if current == nil {
			return "1", nil
		}
		n, err := strconv.Atoi(current.Object)
		return strconv.Itoa(n + 1), err
	})
	return err
}

// book needs no lock: a write with no version takes only an empty slot.
func (d desk) book(ctx context.Context, room, guest string) {
	_, err := d.Write(ctx, "rooms", crdt.Fact{Subject: room, Predicate: "guest", Object: guest})
	if taken, ok := errors.AsType[*crdt.StaleError](err); ok {
		fmt.Printf("  %s finds that %s has %s\n", d.Name(), taken.Current.Object, room)
	} else if errors.Is(err, peer.ErrNoQuorum) || errors.Is(err, peer.ErrUnknownOutcome) {
		// It is the second if the request left before the desk noticed the cut.
		fmt.Printf("  %s cannot confirm %s without a majority\n", d.Name(), room)
	} else if err != nil {
		fmt.Printf("  %s fails: %v\n", d.Name(), err)
	} else {
		fmt.Printf("  %s books %s for %s\n", d.Name(), room, guest)
	}
}

// move takes several steps, and no other desk sees the guest in two rooms.
func (d desk) move(ctx context.Context, from, to string) error {
	lease, err := d.Lock(ctx, "rooms", "", 30*time.Second)
	if err != nil {
		return err
	}
	guests, err := lease.Get(ctx, "rooms", from, "guest")
	if err == nil && len(guests) > 0 {
		_, err = lease.Write(ctx, "rooms", crdt.Fact{Subject: to, Predicate: "guest", Object: guests[0].Object}, crdt.IfVersion(crdt.None))
	}
	if err == nil {
		_, err = lease.Delete(ctx, "rooms", from, "guest")
	}
	return errors.Join(err, lease.Release(ctx))
}

func (d desk) show(ctx context.Context, ns string) error {
	rows, err := d.Get(ctx, ns, "", "")
	for _, row := range rows {
		fmt.Printf("  %s reads %s %s: %s\n", d.Name(), row.Subject, row.Predicate, row.Object)
	}
	return err
}
