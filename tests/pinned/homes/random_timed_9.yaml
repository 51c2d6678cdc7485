window: 40s
grace: 60s
context:
  mode: {topic: mode}
  other: {topic: other}
causes:
  c0:
    prior: 0.0015383233277697376
    when:
    - if:
        mode: [away, home]
      prior: 0.1278705355134672
  c1:
    prior: 0.10396814812234953
    when:
    - if:
        mode: [night]
        other: [night, home]
      prior: 0.0008977011095342118
    - if:
        other: [home, away]
      prior: 0.004990017597020215
    lasts: 30s
sensors:
  s0:
    kind: contact
    topic: s0
    availability: s0/online
    detects: {c1: 0.6708888083314676, c0: 0.7556058854639722}
    false_alarm: {prior: 0.0037871276490840356}
    clears_after: 70s
  s1:
    kind: contact
    topic: s1
    availability: s1/online
    detects: {c0: 0.42661180472494975}
    false_alarm: {prior: 0.0027346120306505502}
    responds_within: 25s
  s2:
    kind: smoke
    topic: s2
    availability: s2/online
    detects: {c1: 0.5708186993565334, c0: 0.7819466272033736}
    false_alarm: {prior: 0.012460479327451231}
    hold: 17s
    clears_after: 70s
  s3:
    kind: motion
    topic: s3
    availability: s3/online
    detects: {c1: 0.5992984767122225}
    false_alarm: {prior: 0.0006193410267996296}
    hold: 200s
    responds_within: 0s
    stale_after: 83s
alerts:
  first:
    event: [c0]
    backstop: 60s
    threshold: 0.013050880728900713
    repeat: 60s
  second:
    event: [c1, c0]
    threshold: 0.09387253609843352
    repeat: 60s
