package orset_test

import (
	"fmt"

	"github.com/factmesh/factmesh/orset"
)

func ExampleSet() {
	var alice, bob orset.Set[string, string]
	alice.Add("milk", "alice-1")
	bob.Merge(&alice)

	// Bob removes the milk he saw, while Alice adds it again.
	bob.Remove("milk", bob.Tags("milk")...)
	alice.Add("milk", "alice-2")

	alice.Merge(&bob)
	bob.Merge(&alice)
	fmt.Println(alice.Tags("milk"), bob.Tags("milk"))
	// Output: [alice-2] [alice-2]
}
