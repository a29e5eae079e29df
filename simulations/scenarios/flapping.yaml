name: flapping
about: One peer's links go down and up while both sides edit a set; an add outlives the remove that had not seen it.
peers: [a, b, c]
steps:
  - add: {by: a, subject: release, predicate: blocker, object: tests}
  - add: {by: a, subject: release, predicate: blocker, object: docs}
  - settle
  - flap: {peers: c, every: 600ms}
  - remove: {by: a, subject: release, predicate: blocker, object: tests}
  - add: {by: c, subject: release, predicate: blocker, object: tests}
  - read: {subject: release, predicate: blocker}
  - wait: 1300ms
  - add: {by: b, subject: release, predicate: blocker, object: licence}
  - remove: {by: c, subject: release, predicate: blocker, object: docs}
  - read: {subject: release, predicate: blocker}
  - wait: 2s
  - heal
  - settle
  - expect: {subject: release, predicate: blocker, values: [licence, tests]}
