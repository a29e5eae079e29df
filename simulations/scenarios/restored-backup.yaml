name: restored-backup
about: A peer goes back to an old backup and writes offline; on reconnecting it has both what it forgot and what it added.
peers: [a, b, c]
steps:
  - add: {by: b, subject: tasks, predicate: done, object: design}
  - settle
  - backup: b
  - wait: 500ms
  - add: {by: b, subject: tasks, predicate: done, object: build}
  - wait: 500ms
  - settle
  - partition: [[b]]
  - restore: b
  - expect: {on: b, subject: tasks, predicate: done, values: [design]}
  - wait: 500ms
  - add: {by: b, subject: tasks, predicate: done, object: ship}
  - wait: 1s
  - heal
  - settle
  - expect: {subject: tasks, predicate: done, values: [design, build, ship]}
