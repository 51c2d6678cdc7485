window: 100s
grace: 60s
context:
  mode: {topic: mode}
  other: {topic: other}
causes:
  c0: {prior: 0.0035265978670485135}
  c1:
    prior: 0.06382133345231411
    when:
    - if:
        mode: [night]
        other: [away, home]
      prior: 0.19697422396669909
  c2: {prior: 0.009779336211516462}
sensors:
  s0:
    kind: motion
    topic: s0
    availability: s0/online
    detects: {c1: 0.9492286826809431, c0: 0.7908550422864733, c2: 0.1548074671809147}
    false_alarm: {prior: 0.019762446649845826}
  s1:
    kind: contact
    topic: s1
    availability: s1/online
    detects: {c2: 0.917173120347102, c1: 0.7626541162432886, c0: 0.888041739693577}
    false_alarm: {prior: 0.012481903224519118, lasts: 40s}
    hold: 200s
    responds_within: 0s
alerts:
  first:
    event: [c0]
    threshold: 0.770510614495249
    repeat: 60s
  second:
    event: [c1, c2]
    threshold: 0.024941355480435284
    repeat: 100s
