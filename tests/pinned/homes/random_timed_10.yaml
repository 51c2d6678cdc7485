window: 40s
grace: 0s
context:
  mode: {topic: mode}
  other: {topic: other}
causes:
  c0: {prior: 0.07655009154865862}
  c1: {prior: 0.02595676897963673}
sensors:
  s0:
    kind: smoke
    topic: s0
    availability: s0/online
    detects: {c0: 0.061700483231167697}
    false_alarm: {prior: 0.047508462937845365}
    responds_within: 25s
alerts:
  first:
    event: [c0]
    backstop: 60s
    threshold: 0.5914751480541477
  second:
    event: [c1, c0]
    threshold: 0.02393117789188131
    repeat: 100s
