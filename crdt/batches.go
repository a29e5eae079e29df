package crdt

import "github.com/factmesh/factmesh/internal/limits"

// Batches checks every one of ops, and cuts them into batches within the limits.
func Batches(ops []Op) (batches [][]Op, _ error) {
	var in Intent
	start, size := 0, 0
	for i := range ops {
		if err := ops[i].prepare(&in); err != nil {
			return nil, err
		}
		if size += len(in.Plaintext); size > limits.BatchBytes || i-start == limits.BatchOps {
			batches, start, size = append(batches, ops[start:i]), i, len(in.Plaintext)
		}
	}
	if start < len(ops) {
		batches = append(batches, ops[start:])
	}
	return batches, nil
}
