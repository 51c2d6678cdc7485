window: 100s
grace: 0s
context:
  mode: {topic: mode}
  other: {topic: other}
causes:
  c0:
    prior: 0.1834191496626161
    when:
    - if:
        other: [night]
        mode: [night, home]
      prior: 0.0012732842988218112
sensors:
  s0:
    kind: contact
    topic: s0
    availability: s0/online
    detects: {c0: 0.07980924831197572}
    false_alarm: {prior: 0.010797872960076515}
    responds_within: 0s
  s1:
    kind: smoke
    topic: s1
    availability: s1/online
    detects: {c0: 0.8527110971044868}
    false_alarm: {prior: 0.0010525729920056836}
  s2:
    kind: motion
    topic: s2
    availability: s2/online
    detects: {c0: 0.8248038004397913}
    false_alarm: {prior: 0.06522728616902111}
alerts:
  first:
    event: [c0]
    backstop: 20s
    threshold: 0.11007786923626195
    repeat: 60s
  second:
    event: [c0]
    threshold: 0.07324192607031671
    confirm: 5s
    repeat: 100s
