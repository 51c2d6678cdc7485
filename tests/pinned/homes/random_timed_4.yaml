window: 40s
grace: 0s
context:
  mode: {topic: mode}
  other: {topic: other}
causes:
  c0: {prior: 0.13049415546956178}
sensors:
  s0:
    kind: smoke
    topic: s0
    availability: s0/online
    detects: {c0: 0.1563048688226234}
    false_alarm: {prior: 0.009246696039673609, lasts: 40s}
  s1:
    kind: water
    topic: s1
    availability: s1/online
    detects: {c0: 0.0866489225604669}
    false_alarm: {prior: 0.0021687401568472936, lasts: 40s}
    responds_within: 0s
alerts:
  first:
    event: [c0]
    backstop: 20s
    threshold: 0.04641367132623346
    confirm: 5s
  second:
    event: [c0]
    threshold: 0.01529577689040568
    repeat: 100s
