package virtual

import (
	"slices"

	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/protocol"
	"github.com/factmesh/factmesh/internal/wire"
)

// Lie is what a dishonest peer sends in place of a delta. With nil it sends none.
type Lie func(w *World, raw []byte) []byte

// Lies has each by name.
var Lies = map[string]Lie{
	// The signature still holds, so this is admitted and has to be mended.
	"withhold": func(w *World, raw []byte) []byte {
		v, err := delta.Verify(raw, w.id)
		if err != nil || !v.Delta().Sealed() {
			return raw
		}
		return v.Without(func(int) bool { return w.chance(0.75) }).Delta().Bytes()
	},
	"forge": func(w *World, raw []byte) []byte {
		forged := slices.Clone(raw)
		forged[w.dice.IntN(len(raw))] ^= 1 << w.dice.IntN(8)
		return forged
	},
	"truncate": func(w *World, raw []byte) []byte { return raw[:w.dice.IntN(len(raw))] },
	"omit":     func(*World, []byte) []byte { return nil },
}

// tamper applies the peer's lie to the deltas in a message.
func (p *Peer) tamper(frame []byte) []byte {
	var m protocol.Message
	if p.Lie == nil || wire.Unmarshal(frame, &m) != nil || len(m.Deltas) == 0 {
		return frame
	}
	for i, raw := range m.Deltas {
		m.Deltas[i] = p.Lie(p.world, raw)
	}
	m.Deltas = slices.DeleteFunc(m.Deltas, func(raw []byte) bool { return raw == nil })
	return wire.Marshal(&m)
}
