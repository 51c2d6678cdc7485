window: 100s
grace: 60s
context:
  mode: {topic: mode}
  other: {topic: other}
causes:
  c0: {prior: 0.007561123898655223}
sensors:
  s0:
    kind: contact
    topic: s0
    availability: s0/online
    detects: {c0: 0.4603512930652104}
    false_alarm: {prior: 0.00013920747283398916}
    responds_within: 25s
  s1:
    kind: water
    topic: s1
    availability: s1/online
    detects: {c0: 0.8535690025411844}
    false_alarm: {prior: 0.0012888028462704258, lasts: 40s}
    hold: 45s
  s2:
    kind: water
    topic: s2
    availability: s2/online
    detects: {c0: 0.05508057730261932}
    false_alarm: {prior: 0.0015365565271725514}
    responds_within: 0s
alerts:
  first:
    event: [c0]
    threshold: 0.3621062798142709
    repeat: 60s
  second:
    event: [c0]
    threshold: 0.15407970992452796
