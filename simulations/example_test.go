package simulations_test

import (
	"context"
	"fmt"
	"log"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/simulations"
)

// Two workers each take a task if it looks free. Across a partition both do.
func ExampleDo() {
	take := func(worker string) simulations.Step {
		return simulations.Do{By: worker, Logic: func(s *simulations.Session) error {
			owners, err := s.Get("facts", "task-7", "owner")
			if err != nil || len(owners) > 0 {
				return err
			}
			res, err := s.Do("facts", crdt.Write(crdt.Fact{Subject: "task-7", Predicate: "owner", Object: worker}, crdt.IfVersion(crdt.None)))
			fmt.Println(worker, "takes the task; provisional:", res.Provisional)
			return err
		}}
	}
	result, err := simulations.Run(context.Background(), &simulations.Scenario{
		Peers: []string{"east", "west", "north"},
		Steps: []simulations.Step{
			simulations.Partition{Groups: [][]string{{"west"}}},
			take("east"),
			simulations.Settle{},
			take("north"), // It has heard of east's claim.
			take("west"),  // It has not.
			simulations.Heal{},
			simulations.Settle{},
			simulations.Expect{Subject: "task-7", Predicate: "owner", Values: []string{"west"}, Rivals: []string{"east"}},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("passed:", result.Violation == nil)
	// Output:
	// east takes the task; provisional: true
	// west takes the task; provisional: true
	// passed: true
}
