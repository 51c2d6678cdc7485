causes:
  c0: {prior: 1.0048467609754875e-07}
sensors:
  s0:
    topic: s0
    detects: {c0: 0.4511200925501443}
    responds_within: 300s
    false_alarm: {prior: 1.713621620114418e-06, lasts: 20s}
  s1:
    topic: s1
    detects: {c0: 0.9043567589067147}
    responds_within: 30s
    false_alarm: {prior: 1.521569191566884e-11, lasts: 20s}
  s2:
    topic: s2
    detects: {c0: 0.6652174637691142}
    responds_within: 0s
alerts:
  any:
    event: [c0]
    threshold: 0.4
