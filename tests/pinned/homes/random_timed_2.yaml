window: 40s
grace: 60s
context:
  mode: {topic: mode}
  other: {topic: other}
causes:
  c0:
    prior: 0.03379717158598142
    when:
    - if:
        other: [night]
        mode: [night]
      prior: 0.12877278372197912
sensors:
  s0:
    kind: smoke
    topic: s0
    availability: s0/online
    detects: {c0: 0.8036912664757835}
    false_alarm: {prior: 0.01389380278768252}
    hold: 45s
alerts:
  first:
    event: [c0]
    backstop: 20s
    threshold: 0.21921639707323373
  second:
    event: [c0]
    threshold: 0.06927143986852793
    confirm: 5s
    repeat: 60s
