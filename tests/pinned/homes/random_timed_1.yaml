window: 100s
grace: 0s
context:
  mode: {topic: mode}
  other: {topic: other}
causes:
  c0: {prior: 0.10998991274773272}
  c1:
    prior: 0.00044214321172129825
    when:
    - if:
        other: [away, home]
        mode: [home, night]
      prior: 0.000621226224021105
  c2:
    prior: 0.008223312441615293
    when:
    - if:
        mode: [away, night]
        other: [home]
      prior: 0.04492796542175199
    - if:
        other: [home, away]
        mode: [away]
      prior: 0.09052066739235493
    lasts: 90s
    memory: 100s
sensors:
  s0:
    kind: smoke
    topic: s0
    availability: s0/online
    detects: {c2: 0.058499472855469706, c1: 0.5579694154668031, c0: 0.18803003644242933}
    false_alarm: {prior: 0.00012698336997842607, lasts: 40s}
    responds_within: 25s
  s1:
    kind: water
    topic: s1
    availability: s1/online
    detects: {c2: 0.831421416126128, c1: 0.21304144577661338}
    false_alarm: {prior: 0.0039059525140855782}
    responds_within: 25s
  s2:
    kind: contact
    topic: s2
    availability: s2/online
    detects: {c2: 0.6851520609027458}
    false_alarm: {prior: 0.021058936627326646}
    responds_within: 0s
alerts:
  first:
    event: [c0]
    backstop: 60s
    threshold: 0.014400600401894746
    confirm: 30s
    repeat: 60s
  second:
    event: [c1, c0]
    threshold: 0.013067064677817595
