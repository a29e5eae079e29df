package main

func Example() {
	main()
	// Output:
	// research writes first, partitioned: false
	//   research writes $100,000 at 0.8: accept
	//   writer writes $150,000 at 0.9: supersede
	//   research reads $150,000
	//     lost: "$150,000" from writer (confidence 0.9) beats "$100,000" from research (confidence 0.8) because its confidence is higher
	//   writer reads $150,000
	//     lost: "$150,000" from writer (confidence 0.9) beats "$100,000" from research (confidence 0.8) because its confidence is higher
	//   permission denied: writer has no write right on "entities"; an admin can grant it
	// writer writes first, partitioned: false
	//   writer writes $150,000 at 0.9: accept
	//   research writes $100,000 at 0.8: keep_existing
	//   research reads $150,000
	//     lost: "$150,000" from writer (confidence 0.9) beats "$100,000" from research (confidence 0.8) because its confidence is higher
	//   writer reads $150,000
	//     lost: "$150,000" from writer (confidence 0.9) beats "$100,000" from research (confidence 0.8) because its confidence is higher
	//   permission denied: writer has no write right on "entities"; an admin can grant it
	// research writes first, partitioned: true
	//   research writes $100,000 at 0.8: accept
	//   writer writes $150,000 at 0.9: accept
	//   research reads $150,000
	//     lost: "$150,000" from writer (confidence 0.9) beats "$100,000" from research (confidence 0.8) because its confidence is higher
	//   writer reads $150,000
	//     lost: "$150,000" from writer (confidence 0.9) beats "$100,000" from research (confidence 0.8) because its confidence is higher
	//   permission denied: writer has no write right on "entities"; an admin can grant it
	// writer writes first, partitioned: true
	//   writer writes $150,000 at 0.9: accept
	//   research writes $100,000 at 0.8: accept
	//   research reads $150,000
	//     lost: "$150,000" from writer (confidence 0.9) beats "$100,000" from research (confidence 0.8) because its confidence is higher
	//   writer reads $150,000
	//     lost: "$150,000" from writer (confidence 0.9) beats "$100,000" from research (confidence 0.8) because its confidence is higher
	//   permission denied: writer has no write right on "entities"; an admin can grant it
}
