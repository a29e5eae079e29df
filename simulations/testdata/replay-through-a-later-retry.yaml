name: replay-through-a-later-retry
about: A correction has seen only the copy of a retry that is stamped after the time replayed to.
peers: [a, b, c, d, e]
seed: 334
agents:
  - {name: planner, on: [a], write: ["*"]}
  - {name: research, on: [b, c], write: [facts]}
  - {name: finance, on: [c], write: [facts, ledger]}
  - {name: scout, on: [d], append: [facts]}
  - {name: auditor, on: [e], write: ["*"]}
steps:
  - partition: [[b, a]]
  - clock: {peer: b, skew: 70y}
  - write: {by: research, on: b, subject: door, predicate: colour, object: blue, confidence: 0.5, idempotency_key: k1}
  - wait: 50ms
  - write: {by: research, on: c, subject: door, predicate: colour, object: blue, confidence: 0.5, idempotency_key: k1}
  - correct: {by: planner, subject: door, predicate: colour, object: green, source: rumour, observed: 2y}
