name: late-joiner
about: A peer joins during a split; it catches up with one side, and gets the other's writes and key after the heal.
peers: [a, b, c, late]
steps:
  - write: {by: a, subject: api, predicate: version, object: v1}
  - settle
  - partition: [[b, c]]
  - wait: 500ms
  - correct: {by: b, subject: api, predicate: version, object: v2}
  # The key of this namespace is made by a peer that has not heard of the newcomer.
  - write: {by: c, namespace: notes, subject: api, predicate: owner, object: platform}
  - wait: 500ms
  - join: late
  - wait: 1s
  - settle
  - expect: {on: late, subject: api, predicate: version, values: [v1]}
  - heal
  - settle
  - expect: {subject: api, predicate: version, values: [v2], rivals: []}
  - expect: {namespace: notes, subject: api, predicate: owner, values: [platform]}
