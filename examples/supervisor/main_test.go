package main

func Example() {
	main()
	// Output:
	// tester is refused: permission denied: only the owner may change it ("status" in "tasks" belongs to supervisor)
	// ci_status: green, by ci from pipeline at 09:10
	// evidence: passed, by builder from build.log at 09:05
	// evidence: passed, by tester from test.log at 09:09
	// status: done, by supervisor from review at 09:12
}
