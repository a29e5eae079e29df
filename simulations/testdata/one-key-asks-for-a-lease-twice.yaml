about: One key on two peers asks for a lease at the same instant. Each must get its own.
peers: [a, b, c]
agents:
  - {name: clerk, on: [b, c], write: [rooms]}
steps:
  - clock: {peer: a, skew: 30s} # which pins the stamps of both
  - declare: {namespace: rooms, consistency: locked}
  - call: {by: clerk, on: b, namespace: rooms, subject: "1", predicate: guest, op: book}
  - wait: 2s
  - call: {by: clerk, on: b, namespace: rooms, subject: "1", predicate: guest, op: hold}
  - call: {by: clerk, on: c, namespace: rooms, subject: "1", predicate: guest, op: hold}
