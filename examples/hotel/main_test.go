package main

func Example() {
	main()
	// Output:
	// each desk counts in 10 towels, all at once
	//   phone reads Towels count: 30
	// two desks book room 1
	//   front books Room 1 for Ada
	//   annex finds that Ada has Room 1
	// the annex is cut off
	//   annex cannot confirm Room 2 without a majority
	//   phone books Room 2 for Di
	//   annex still writes a note
	// the annex is back, and the front desk moves a guest under a lease
	//   annex reads Room 2 guest: Di
	//   annex reads Room 3 guest: Ada
	//   front reads Annex needs: more soap
}
