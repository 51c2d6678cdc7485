window: 40s
grace: 60s
context:
  mode: {topic: mode}
  other: {topic: other}
causes:
  c0: {prior: 0.022878454468191943}
sensors:
  s0:
    kind: water
    topic: s0
    availability: s0/online
    detects: {c0: 0.5849579448347855}
    false_alarm: {prior: 0.013375660008027425}
    hold: 45s
    responds_within: 0s
  s1:
    kind: water
    topic: s1
    availability: s1/online
    detects: {c0: 0.15200320906086878}
    false_alarm: {prior: 0.07378584759143098, lasts: 40s}
    hold: 45s
    responds_within: 25s
  s2:
    kind: water
    topic: s2
    availability: s2/online
    detects: {c0: 0.4100437248288496}
    false_alarm: {prior: 0.0007490868765338389, lasts: 40s}
alerts:
  first:
    event: [c0]
    threshold: 0.02099221451312258
    confirm: 5s
    repeat: 100s
  second:
    event: [c0]
    threshold: 0.5849581516892197
