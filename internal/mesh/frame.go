package mesh

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	pool "github.com/libp2p/go-buffer-pool"
)

// On the wire a frame is its kind, the length of its body as four big-endian
// bytes, and the body. A kind that is not known is skipped.
type frame struct {
	kind kind
	body []byte
}

const headerBytes = 5

type kind byte

const (
	kindData      kind = iota // for Handler.Receive
	kindPing                  // keeps an idle link from being taken for dead
	kindAdmitted              // the sender admitted us; the body is its gossipMode, then 1 if it relays
	kindAddresses             // records for the address book
	kindGossip                // one gossipsub RPC
)

// newFrame returns a frame whose body is to be filled in. Gossipsub copies what it
// is given, so those bodies come from a pool, and are released after their one use.
func newFrame(k kind, size int) frame {
	if k == kindGossip {
		return frame{k, pool.Get(size)}
	}
	return frame{k, make([]byte, size)}
}

func (f frame) release() {
	if f.kind == kindGossip {
		pool.Put(f.body)
	}
}

// write leaves errors in w, which returns them from Flush.
func (f frame) write(w *bufio.Writer) {
	header := binary.BigEndian.AppendUint32(append(w.AvailableBuffer(), byte(f.kind)), uint32(len(f.body)))
	_, _ = w.Write(header)
	_, _ = w.Write(f.body)
}

// readFrame asks for the limit only once the header is in, because the limit
// can rise while it waits.
func readFrame(r io.Reader, limit func(kind) int) (frame, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	k, size := kind(header[0]), binary.BigEndian.Uint32(header[1:])
	if most := limit(k); int64(size) > int64(most) {
		return frame{}, fmt.Errorf("frame of %d bytes is over the limit of %d", size, most)
	}
	f := newFrame(k, int(size))
	_, err := io.ReadFull(r, f.body)
	return f, err
}
