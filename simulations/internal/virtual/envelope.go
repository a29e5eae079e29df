package virtual

import (
	"bytes"
	"errors"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// envelope stands in for HPKE, which draws randomness that no seed can fix. It
// hides nothing, but opens only for its addressee, and is of the same size.
type envelope struct{}

func address(to delta.Author) []byte {
	const aeadTag = 16
	return append(to[:], make([]byte, aeadTag)...)
}

func (envelope) Seal(to delta.Author, plaintext []byte) ([]byte, error) {
	return append(address(to), plaintext...), nil
}

func (envelope) Open(id *acl.Identity, box []byte) ([]byte, error) {
	plaintext, ok := bytes.CutPrefix(box, address(id.Key()))
	if !ok {
		return nil, errors.New("the envelope is for another agent")
	}
	return plaintext, nil
}
