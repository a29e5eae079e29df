about: Failed appends leave two copies of a delta ahead of its parents, and an erasure has to reach both.
peers: [a, b, c, d, e]
seed: 1168
agents:
  - {name: planner, on: [a], write: ["*"]}
  - {name: research, on: [b, c], write: [facts]}
  - {name: finance, on: [c], write: [facts, ledger]}
  - {name: scout, on: [d], append: [facts]}
  - {name: auditor, on: [e], write: ["*"]}
steps:
  - appoint: finance
  - appoint: auditor
  - wait: 3ms
  - write: {by: finance, namespace: ledger, subject: wall, predicate: colour, object: red}
  - wait: 200ms
  - write: {by: finance, subject: door, predicate: colour, object: green}
  - correct: {by: planner, subject: door, predicate: colour, object: green, confidence: 0.9}
  - wait: 3ms
  - erase: {subject: door, by: finance}
  - dismiss: auditor
  - wait: 700ms
  - write: {by: auditor, subject: door, predicate: colour, object: green, confidence: 0.5}
  - wait: 50ms
  - appoint: {agent: auditor, by: auditor}
  - retain: {for: 2s, namespace: ledger}
  - partition: [[d], [b]]
  - wait: 10ms
  - delete: {by: auditor, subject: door, predicate: colour}
  - wait: 200ms
  - delete: {by: research, on: b, subject: door, predicate: colour}
  - write: {by: research, on: b, subject: door, predicate: colour, object: blue, confidence: 0.5, idempotency_key: k1}
  - wait: 50ms
  - write: {by: research, on: c, subject: door, predicate: colour, object: green, confidence: 0.5}
  - add: {by: planner, subject: door, predicate: colour, object: red}
  - disk: {peer: c, errors: 0.3}
  - write: {by: auditor, subject: door, predicate: colour, object: blue, confidence: 0.5}
  - wait: 50ms
  - partition: [[d]]
  - wait: 200ms
  - network: {loss: 0.05, delay: 300ms, jitter: 20ms}
  - wait: 200ms
  - write: {by: research, on: b, subject: door, predicate: colour, object: red, idempotency_key: k3}
  - wait: 200ms
  - wait: 700ms
  - write: {by: research, on: c, subject: door, predicate: colour, object: red, idempotency_key: k3}
  - disk: c
  - erase: door
  - crash: {peer: c, mid_write: true}
  - heal
  - wait: 1s
