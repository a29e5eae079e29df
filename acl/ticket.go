package acl

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/wire"
)

const ticketPrefix = "factmesh1"

var ticketEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// Ticket lets its bearer join once, through the peer that issued it. It holds
// no key: the newcomer makes its own, and the issuer grants to that.
type Ticket struct {
	_       struct{} `cbor:",toarray"`
	Network delta.ID
	// Issuer is the libp2p ID of the only peer that may be shown the secret.
	Issuer string
	// Addrs are the issuer's multiaddrs, without its ID.
	Addrs  []string
	Name   string
	Secret [16]byte
}

// Encode returns the ticket as one word, which ends in a checksum.
func (t Ticket) Encode() string {
	body := wire.Marshal(t)
	return ticketPrefix + ticketEncoding.EncodeToString(binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body)))
}

// ParseTicket reads what Encode wrote. White space, which mail and terminals
// add, is ignored.
func ParseTicket(text string) (t Ticket, err error) {
	word, ok := strings.CutPrefix(strings.Join(strings.Fields(text), ""), ticketPrefix)
	if !ok {
		return t, fmt.Errorf("%w: a ticket starts with %q; get one with `peerd invite`", ErrTicket, ticketPrefix)
	}
	raw, err := ticketEncoding.DecodeString(word)
	n := len(raw) - crc32.Size
	if err != nil || n < 0 || crc32.ChecksumIEEE(raw[:n]) != binary.BigEndian.Uint32(raw[n:]) || wire.Unmarshal(raw[:n], &t) != nil {
		return Ticket{}, fmt.Errorf("%w: it is cut short or mistyped; copy it again, whole", ErrTicket)
	}
	return t, nil
}

// TicketID names a ticket by the hash of its secret, which is safe to store.
func TicketID(secret [16]byte) delta.ID { return sha256.Sum256(secret[:]) }

// Invitation is the issuer's record of a ticket.
type Invitation struct {
	Name   string   `json:"name"`
	Access []Access `json:"access"`
	// By is the admin that signs the grants.
	By      delta.Author `json:"by"`
	Expires time.Time    `json:"expires"`
	UsedBy  delta.Author `json:"used_by,omitzero"`
}

// Redeem returns the invitation as used by key. The same key may redeem it
// again, in case the answer was lost. A nil invitation is an unknown ticket.
func (inv *Invitation) Redeem(key delta.Author, now time.Time) (Invitation, error) {
	var problem string
	switch {
	case inv == nil:
		problem = "this peer did not issue it, or it expired long ago"
	case key == delta.Author{}: // It stands for an unused ticket, and anyone can sign for it.
		problem = "the joining key is all zeros"
	case inv.UsedBy == key:
	case inv.UsedBy != delta.Author{}:
		problem = "it has already been used"
	case now.After(inv.Expires):
		problem = "it expired at " + inv.Expires.UTC().Format(time.RFC3339)
	}
	if problem != "" {
		return Invitation{}, fmt.Errorf("%w: %s; ask for a new one", ErrTicket, problem)
	}
	used := *inv
	used.UsedBy = key
	return used, nil
}
