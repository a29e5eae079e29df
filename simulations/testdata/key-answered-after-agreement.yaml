about: Two peers of one agent ask for a key, so the last peer to get it answers them after all have agreed.
peers: [a, b, c, d, e]
seed: 841
agents:
  - {name: planner, on: [a], write: ["*"]}
  - {name: research, on: [b, c], write: [facts]}
  - {name: finance, on: [c], write: [facts, ledger]}
  - {name: scout, on: [d], append: [facts]}
  - {name: auditor, on: [e], write: ["*"]}
steps:
  - write: {by: research, on: b, subject: y, predicate: is, object: red, idempotency_key: k1}
  - cut: {from: [d, a], to: [e, c]}
  - partition: [[c, d, a, b], [b, e]]
  - partition: [[c, a, d, e], [e, b]]
  - write: {by: research, on: c, subject: x, predicate: is, object: blue, confidence: 0.5, idempotency_key: k4}
  - disk: {peer: c, errors: 0.3}
  - wait: 700ms
  - heal
  - wipe: a
  - write: {by: planner, subject: x, predicate: is, object: green}
  - wait: 700ms
