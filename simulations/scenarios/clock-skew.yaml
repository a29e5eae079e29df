name: clock-skew
about: A clock 70 years ahead wins a tie that is truly concurrent, and still loses to whoever writes after seeing it.
peers: [a, fast, slow]
steps:
  - clock: {peer: fast, skew: 70y}
  - clock: {peer: slow, skew: -30d}
  - partition: [[fast]]
  - wait: 500ms
  - write: {by: fast, subject: deploy, predicate: status, object: blocked}
  - wait: 500ms
  - write: {by: a, subject: deploy, predicate: status, object: running}
  - wait: 500ms
  - heal
  - settle
  - expect: {subject: deploy, predicate: status, values: [blocked], rivals: [running]}
  - wait: 500ms
  - write: {by: slow, subject: deploy, predicate: status, object: done}
  - settle
  - expect: {subject: deploy, predicate: status, values: [done], rivals: [blocked, running]}
