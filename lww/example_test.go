package lww_test

import (
	"fmt"

	"github.com/factmesh/factmesh/hlc"
	"github.com/factmesh/factmesh/lww"
)

func ExampleRegister() {
	var here, there lww.Register[string]
	here.Set("draft", hlc.Timestamp{Wall: 1}, "alice-1")
	there.Set("final", hlc.Timestamp{Wall: 2}, "bob-1")

	here.Merge(&there)
	there.Merge(&here)
	fmt.Println(here.Get())
	fmt.Println(there.Get())
	// Output:
	// final true
	// final true
}
