package peer

import (
	"errors"

	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/internal/diskstore"
	"github.com/factmesh/factmesh/internal/replica"
)

// Errors to test for with errors.Is.
var (
	// ErrClosed means that the peer has been closed.
	ErrClosed = errors.New("the peer is closed")
	// ErrLocked means that another process, or another Open, has the directory.
	ErrLocked = errors.New("the directory is in use by another peer")
	// ErrNoPeer means that the directory holds no peer, and none was to be made.
	ErrNoPeer = errors.New("there is no peer in the directory")
	// ErrNewerFormat means that the directory was written by a later release.
	ErrNewerFormat = eventlog.ErrNewerFormat
	// ErrOtherNetwork means that a ticket or a store is of another network.
	ErrOtherNetwork = errors.New("wrong network")
	// ErrDiskFull means that a write failed for lack of room.
	ErrDiskFull = diskstore.ErrFull

	// ErrNoAgent means that this peer hosts no agent of that name.
	ErrNoAgent = errors.New("no such agent on this peer")
	// ErrToken means that a token is unknown, revoked or expired.
	ErrToken = errors.New("the token is unknown, revoked or expired; make one with `peerd agent token NAME`")
	// ErrNoFounder means that the founder key is needed and is not here.
	ErrNoFounder = replica.ErrNoFounder
	// ErrNoAddress means that a ticket was asked of a peer that has never listened.
	ErrNoAddress = errors.New("this peer has no address to put in a ticket: start it with a listener first")
	// ErrUnreachable means that a join could not reach the peer that invited it, or
	// a first start with an identity any member.
	ErrUnreachable = errors.New("cannot reach the network")

	// ErrNoValue and ErrManyValues are from Value.
	ErrNoValue    = errors.New("the slot has no value")
	ErrManyValues = errors.New("the slot has several values, or is in dispute: read it with Get")

	// ErrNotCaughtUp means that the agent's own grant is not in the log yet, as
	// on a peer that has kept its keys and lost its log.
	ErrNotCaughtUp = errors.New("this peer has not yet fetched the agent's grant: connect it to another member and retry")
	// ErrIncomplete refuses IfVersion, or the erasure of a subject, while some
	// writes in the namespace cannot be read.
	ErrIncomplete = replica.ErrIncomplete
	// ErrCursor means that a watch cannot resume without the risk of a gap.
	ErrCursor = replica.ErrCursor
	// ErrNotHandedOver is from Close: the peer is closed and its writes are on
	// its disk, but no connected peer confirmed them.
	ErrNotHandedOver = errors.New("no connected peer confirmed the latest writes; they are safe on this disk and go out when it next runs")
)
