package main

func Example() {
	main()
	// Output:
	// The analyst proposes a limit.
	//   coder reads nothing
	//   for platform to review: api rate_limit (proposed)
	// The lead approves it, and advice that follows from it.
	//   coder reads api rate_limit: 100 a minute (approved by lead)
	//   coder reads client pause: 600 ms between calls (approved by lead)
	// The source changes.
	//   coder reads nothing
	//   for platform to review: api rate_limit (under_review, source_revised)
	//   for analyst to review: client pause (under_review, basis_changed)
	// The lead withdraws the advice, and approves a new limit.
	//   coder reads api rate_limit: 50 a minute (approved by lead)
	// The admin looks at the audit.
	//   coder read 2, to write the client
	//   coder read 1, to write the client
}
