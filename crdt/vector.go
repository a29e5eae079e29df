package crdt

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/wire"
)

// Vector is an embedding of a claim or a query. It is sealed with its claim, so
// that only the writer computes it. Two vectors are compared only if they have
// the same model and length.
type Vector struct {
	Model  string    `json:"model"`
	Values []float32 `json:"values"`
}

// Check returns what is wrong with v, or nil.
func (v *Vector) Check() error {
	err := cmp.Or(CheckLabel("vector.model", v.Model), CheckSize("vector.values", len(v.Values), limits.VectorValues, "numbers"))
	if err != nil {
		return err
	}
	// The bounds keep every product of two vectors within a float32.
	if length := v.Length(); !(1e-15 <= length && length <= 1e15) {
		return Invalid("vector.values", "must be finite and not all zero, with a Euclidean length from 1e-15 to 1e15")
	}
	return nil
}

// Length returns the Euclidean length of v, the same on every CPU: the square of
// a float32 is exact in a float64, so fusing it with the sum changes nothing.
func (v *Vector) Length() float64 {
	var sum float64
	for _, x := range v.Values {
		sum += float64(x) * float64(x)
	}
	return math.Sqrt(sum)
}

func (v *Vector) appendTo(buf []byte) []byte {
	buf = binary.AppendUvarint(wire.AppendBytes(buf, v.Model), uint64(len(v.Values)))
	for _, x := range v.Values {
		buf = binary.LittleEndian.AppendUint32(buf, math.Float32bits(x))
	}
	return buf
}

func readVector(r *wire.Reader) *Vector {
	v := &Vector{Model: string(r.Bytes(limits.NameBytes))}
	v.Values = make([]float32, r.Count(limits.VectorValues, 4))
	for i := range v.Values {
		v.Values[i] = math.Float32frombits(binary.LittleEndian.Uint32(r.Take(4)))
	}
	r.Require(v.Check() == nil)
	return v
}

// vector returns a copy that the caller may keep.
func (x *Extra) vector() *Vector {
	if x == nil || x.Vector == nil {
		return nil
	}
	return &Vector{x.Vector.Model, slices.Clone(x.Vector.Values)}
}

// Embed adds a vector that has been checked to a claim that has none.
func (in *Intent) Embed(v *Vector) {
	in.Extra = cmp.Or(in.Extra, new(Extra))
	in.Extra.Vector, in.Plaintext = v, v.appendTo(in.Plaintext)
}

// Asked returns Plaintext without its vector. A retry is the same operation
// whatever an embeddings endpoint answered each time.
func (in *Intent) Asked() []byte { return in.Plaintext[:in.asked] }
