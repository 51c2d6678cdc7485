causes:
  c0: {prior: 7.452691662003389e-08, lasts: 213s}
  c1: {prior: 0.01334783494814766, lasts: 280s}
  c2:
    given: [c1]
    table:
    - [false, 0.33024375980029097]
    - [true, 0.13584169758260173]
  c3: {prior: 0.00026578987045958093, lasts: 137s}
sensors:
  s0:
    topic: s0
    detects: {c3: 0.8684616925678819, c1: 0.7701582589273006, c0: 0.03961042263515349, c2: 0.2611893469512293}
    responds_within: 30s
    false_alarm: {prior: 1.6533941091766358e-10, lasts: 20s}
  s1:
    topic: s1
    detects: {c1: 0.9824090527990048, c3: 0.3085387489148088}
    responds_within: 120s
    false_alarm: {prior: 1.6315971279869928e-09, lasts: 20s}
  s2:
    topic: s2
    detects: {c2: 0.6130427844241757, c0: 0.7920175599097726}
    responds_within: 300s
    false_alarm: {prior: 2.00029004427468e-06, lasts: 20s}
  s3:
    topic: s3
    detects: {c1: 0.8776908409462775, c2: 0.8857888237567946}
    responds_within: 0s
  s4:
    topic: s4
    detects: {c0: 0.956166855354461}
    responds_within: 300s
    false_alarm: {prior: 3.2397708816295128e-09, lasts: 20s}
  s5:
    topic: s5
    detects: {c2: 0.6770382294389782, c3: 0.9574201468939509}
    responds_within: 120s
  s6:
    topic: s6
    detects: {c1: 0.5569458495664467, c2: 0.13442734450721597}
    responds_within: 0s
alerts:
  any:
    event: [c2, c3]
    threshold: 0.4
