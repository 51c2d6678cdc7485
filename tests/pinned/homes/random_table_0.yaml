causes:
  c0: {prior: 0.0005503028140148151, lasts: 146s}
sensors:
  s0:
    topic: s0
    detects: {c0: 0.4387283527968853}
    responds_within: 300s
    false_alarm: {prior: 1.322574230813726e-10, lasts: 20s}
alerts:
  any:
    event: [c0]
    threshold: 0.4
