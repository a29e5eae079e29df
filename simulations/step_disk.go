package simulations

import (
	"cmp"
	"errors"
	"fmt"
)

// Disk sets how a peer's disk behaves. With no fault named, it works again.
type Disk struct {
	Peer string `yaml:"peer"`
	Full bool   `yaml:"full"`
	// Errors is the chance, from 0 to 1, that a read, write or sync fails.
	Errors float64 `yaml:"errors"`
}

func (s Disk) check(c *cast) error {
	return cmp.Or(c.checkPeers("peer", s.Peer), checkChance("errors", s.Errors))
}

func (s Disk) apply(r *run) {
	disk := r.machine(s.Peer).Disk
	disk.Full, disk.Errors = s.Full, s.Errors
	switch {
	case s.Full:
		r.fault("the disk of %s is full", s.Peer)
	case s.Errors > 0:
		r.fault("the disk of %s fails %.3g%% of calls", s.Peer, 100*s.Errors)
	default:
		r.fault("the disk of %s works", s.Peer)
	}
}

// Backup copies a peer's log for a later Restore.
type Backup struct {
	Peer string `yaml:"peer"`
}

func (s Backup) check(c *cast) error {
	c.backedUp[s.Peer] = true
	return c.checkPeers("peer", s.Peer)
}

func (s Backup) apply(r *run) { r.say("%s is backed up%s", s.Peer, but(r.peer(s.Peer).Backup())) }

// Restore restarts a peer from its last backup.
type Restore struct {
	Peer string `yaml:"peer"`
}

func (s Restore) check(c *cast) error {
	err := c.checkPeers("peer", s.Peer)
	if err == nil && !c.backedUp[s.Peer] {
		err = fmt.Errorf("%s has no backup: put `backup: %[1]s` before this step", s.Peer)
	}
	return err
}

func (s Restore) apply(r *run) {
	r.replaceLog(s.Peer, "is restored from its backup", r.peer(s.Peer).Restore)
}

// Wipe restarts a peer with its keys and no log.
type Wipe struct {
	Peer string `yaml:"peer"`
}

func (s Wipe) check(c *cast) error { return c.checkPeers("peer", s.Peer) }

func (s Wipe) apply(r *run) {
	r.replaceLog(s.Peer, "loses its log", func() error {
		r.machine(s.Peer).Wipe()
		return nil
	})
}

func (r *run) replaceLog(name, what string, replace func() error) {
	p := r.peer(name)
	r.forget(r.peers[name])
	r.ordered.forgetful = append(r.ordered.forgetful, name)
	err := errors.Join(p.Stop(), replace(), p.Start())
	r.observe()
	if lost := r.excuseLost(); lost > 0 && r.world != nil {
		what += ", and with it the only copy of " + count(lost, "write")
	}
	r.fault("%s %s%s", name, what, but(err))
}
