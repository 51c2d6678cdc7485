causes:
  c0: {prior: 0.10206852315762714, lasts: 220s}
  c1:
    given: [c0]
    table:
    - [false, 0.9579614703714753]
    - [true, 0.08099705018054705]
  c2:
    states: [low, mid, high]
    prior: [0.3665898776094648, 0.32329469870738026, 0.310115423683155]
    lasts: 111s
  c3:
    states: [low, mid, high]
    prior: [0.14725719861967446, 0.5653903956641791, 0.28735240571614634]
    lasts: 147s
sensors:
  s0:
    topic: s0
    detects: {c0: 0.5666600672095883}
    responds_within: 300s
    false_alarm: {prior: 1.2231090969844264e-08, lasts: 20s}
  s1:
    topic: s1
    detects: {c1: 0.4448736196997075}
    responds_within: 120s
    false_alarm: {prior: 1.2882745497227116e-07, lasts: 20s}
alerts:
  any:
    event:
    - {c3: high}
    threshold: 0.4
