window: 40s
grace: 0s
context:
  mode: {topic: mode}
  other: {topic: other}
causes:
  c0:
    prior: 0.27203125562813246
    when:
    - if:
        other: [home]
      prior: 0.14861378337060954
    - if:
        other: [night, away]
        mode: [night]
      prior: 0.011087015953577669
  c1:
    prior: 0.001106580400641451
    when:
    - if:
        other: [away, home]
      prior: 0.0009160335429735703
    - if:
        mode: [night]
      prior: 0.003621525296503418
  c2: {prior: 0.004172358799870232, lasts: 90s}
sensors:
  s0:
    kind: water
    topic: s0
    availability: s0/online
    detects: {c0: 0.1900923752801026}
    false_alarm: {prior: 0.0003694735488425976}
  s1:
    kind: motion
    topic: s1
    availability: s1/online
    detects: {c1: 0.6373208700052541, c2: 0.2654870269178409, c0: 0.521188729487075}
    false_alarm: {prior: 0.00147451749132906}
    clears_after: 13s
  s2:
    kind: smoke
    topic: s2
    availability: s2/online
    detects: {c0: 0.061103796916455226, c1: 0.24824129413489715, c2: 0.8691927994866585}
    false_alarm: {prior: 0.04583715361152261, lasts: 40s}
    hold: 17s
    stale_after: 83s
  s3:
    kind: smoke
    topic: s3
    availability: s3/online
    detects: {c2: 0.8692477262891025, c1: 0.9439726561173525, c0: 0.052245635437502935}
    false_alarm: {prior: 0.003519182872024675, lasts: 40s}
    hold: 17s
    responds_within: 0s
alerts:
  first:
    event: [c0]
    backstop: 60s
    threshold: 0.1077282036697535
  second:
    event: [c1, c0]
    threshold: 0.04522425082789874
