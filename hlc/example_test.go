package hlc_test

import (
	"fmt"
	"time"

	"github.com/factmesh/factmesh/hlc"
)

func ExampleClock() {
	noon := time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
	clock := hlc.NewClock(func() time.Time { return noon })
	fmt.Println(clock.Now())

	// A peer five seconds ahead is followed; one a year ahead is not.
	fmt.Println(clock.Observe(hlc.At(noon.Add(5 * time.Second))))
	fmt.Println(clock.Observe(hlc.At(noon.AddDate(1, 0, 0))))
	fmt.Println(clock.Now())
	// Output:
	// 2030-01-02T12:00:00.000000Z/0
	// true
	// false
	// 2030-01-02T12:00:05.000000Z/1
}
