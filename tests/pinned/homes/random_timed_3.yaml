window: 100s
grace: 60s
context:
  mode: {topic: mode}
  other: {topic: other}
causes:
  c0: {prior: 0.0073942618988907865}
  c1: {prior: 0.0005421430657739655, lasts: 90s}
  c2: {prior: 0.003268818902073594, lasts: 30s, memory: 100s}
sensors:
  s0:
    kind: water
    topic: s0
    availability: s0/online
    detects: {c2: 0.16487442289644383, c0: 0.521082486691379}
    false_alarm: {prior: 0.00035505465073742905, lasts: 40s}
    hold: 200s
alerts:
  first:
    event: [c0]
    threshold: 0.1354107788482042
    repeat: 100s
  second:
    event: [c1, c0]
    threshold: 0.4074383471324499
