name: split-brain
about: Two sides of a split claim different budgets; afterwards all pick the same one, and keep the loser.
peers: [a, b, c]
agents:
  - {name: research, on: a, write: [facts]}
  - {name: finance, on: b, write: [facts]}
  - {name: planner, on: c, read: [facts]}
steps:
  - write: {by: research, subject: Alpha, predicate: budget, object: 90k, confidence: 0.6}
  - wait: 1s
  - settle
  - partition: [[a], [b, c]]
  - wait: 500ms
  - write: {by: finance, subject: Alpha, predicate: budget, object: 150k, confidence: 0.9}
  - wait: 500ms
  # This one is later, but less confident.
  - write: {by: research, subject: Alpha, predicate: budget, object: 100k, confidence: 0.8}
  - wait: 1s
  - settle
  - expect: {on: a, subject: Alpha, predicate: budget, values: [100k]}
  - expect: {on: [b, c], subject: Alpha, predicate: budget, values: [150k], rivals: [90k]}
  - heal
  - settle
  - expect: {subject: Alpha, predicate: budget, values: [150k], rivals: [100k]}
