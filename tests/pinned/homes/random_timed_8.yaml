window: 40s
grace: 0s
context:
  mode: {topic: mode}
  other: {topic: other}
causes:
  c0:
    prior: 0.04425036908302771
    when:
    - if:
        other: [away]
        mode: [home]
      prior: 0.0014676935872331982
    - if:
        mode: [home]
        other: [home, away]
      prior: 0.047211317127401745
sensors:
  s0:
    kind: contact
    topic: s0
    availability: s0/online
    detects: {c0: 0.3486221379810485}
    false_alarm: {prior: 0.008914157059576792, lasts: 40s}
    hold: 17s
alerts:
  first:
    event: [c0]
    threshold: 0.8304837489465927
    confirm: 30s
    repeat: 100s
  second:
    event: [c0]
    threshold: 0.2690835074675523
    confirm: 5s
    repeat: 100s
