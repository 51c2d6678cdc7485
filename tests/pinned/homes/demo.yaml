# The house of `edged demo`. Its numbers are guesses; config/house.yaml is the one to start from.
# The demo shortens every duration written here, so none is left to its default.
home: demo
window: 5min
grace: 1min

context:
  stove: {topic: shellies/stove/relay/0/power, above: 100}
  panel: {topic: alarmo/state}

causes:
  fire:
    every: 300y
    when: [{if: {stove: on}, every: 25y}]
  cooking:
    every: 2y
    lasts: 90s
    when: [{if: {stove: on}, every: 20h}]
  intruder: {every: 80y}
  resident:
    prior: 0.9
    when: [{if: {panel: [armed_away, pending, triggered]}, every: 1y}]
  cat: {every: 2h}

sensors:
  kitchen_smoke:
    kind: smoke
    topic: zigbee2mqtt/Kitchen smoke
    field: smoke
    responds_within: 2min
    detects: {fire: 0.85, cooking: 0.9}
    false_alarm: {every: 2y, lasts: 20s}
  hall_smoke:
    kind: smoke
    topic: zigbee2mqtt/Hall smoke
    field: smoke
    responds_within: 2min
    detects: {fire: 0.8, cooking: 0.1}
    false_alarm: {every: 2y, lasts: 20s}
  kitchen_heat:
    kind: heat
    topic: zigbee2mqtt/Kitchen climate
    field: temperature
    above: 57
    responds_within: 5min
    detects: {fire: 0.5}
    false_alarm: {every: 20y}
  back_door:
    kind: contact
    topic: zigbee2mqtt/Back door
    field: contact
    alarm_when: [false]
    responds_within: 2min
    detects: {intruder: 0.6, resident: 0.1}
    false_alarm: {every: 1y}
  lounge_motion:
    kind: motion
    topic: zigbee2mqtt/Lounge motion
    field: occupancy
    responds_within: 2min
    detects: {intruder: 0.8, resident: 0.5, cat: 0.3}
    false_alarm: {every: 30d}
  hall_camera:
    kind: camera
    topic: frigate/hall/person
    above: 0
    responds_within: 2min
    detects: {intruder: 0.8, resident: 0.4, cat: 0.001}
    false_alarm: {every: 90d}

alerts:
  fire: {threshold: 5%, backstop: 60s, repeat: never, severity: critical}
  intruder: {threshold: 5%, confirm: 30s, repeat: never, severity: critical}
