# yaml-language-server: $schema=home.schema.json
# Written by `edged init`. edged supplements certified alarms. It never replaces or hushes one.
#
# A rate with a source beside it is a US figure. Every other number is a guess. `edged check`
# shows what would alert and when, so run it after each edit.
#
# `detects` is the chance that a cause sets the sensor off. With many sensors each gets a share,
# so that the quiet ones cannot outvote an alarm.
#
# There is no intrusion alert: no alarm panel was found, so nothing says when the house is empty,
# and you would set it off yourself. Motion and doors are only recorded. To get one, name a topic
# that carries armed_away and disarmed: edged init --add-to HOME --panel TOPIC

context:
  # When nobody cooks, by this machine's time zone.
  night: {between: ["23:00", "06:00"]}

causes:
  # NFPA counts one reported fire per 310 US households a year. The half given to this cause is fire
  # that reaches beyond its room.
  fire: {every: 600y}
  fire_in_bedroom: {every: 2000y}
  fire_in_kitchen: {every: 750y}
  fire_in_living_room: {every: 2000y}
  # Toast and frying that make enough smoke to be noticed.
  cooking: {every: 60d, lasts: 45s, when: [{if: {night: "on"}, every: 50y}]}
  # Mops and splashes dry. A leak does not, so its odds climb while the floor stays wet.
  mopping: {every: 60d, lasts: 20s}
  # A leak wets one spot, so each sensor has its own: dry floors elsewhere say nothing.
  leak_at_kitchen_leak: {every: 50y}
  leak_at_utility_leak: {every: 50y}

sensors:
  # Bedroom smoke (bedroom)
  bedroom_smoke:
    kind: smoke
    topic: zigbee2mqtt/Bedroom smoke
    field: smoke
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Bedroom smoke/availability]
    detects: {fire: 0.5, fire_in_bedroom: 0.85, cooking: 0.05}
    false_alarm: {every: 2y, lasts: 20s}
  # Kitchen smoke (kitchen)
  kitchen_smoke:
    kind: smoke
    topic: zigbee2mqtt/Kitchen smoke
    field: smoke
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Kitchen smoke/availability]
    detects: {fire: 0.5, fire_in_kitchen: 0.85, cooking: 0.9}
    false_alarm: {every: 2y, lasts: 20s}
  # Lounge smoke (living room)
  lounge_smoke:
    kind: smoke
    topic: zigbee2mqtt/Lounge smoke
    field: smoke
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Lounge smoke/availability]
    detects: {fire: 0.5, fire_in_living_room: 0.85, cooking: 0.3}
    false_alarm: {every: 2y, lasts: 20s}
  # Lounge climate (living room)
  lounge_climate:
    kind: heat
    topic: zigbee2mqtt/Lounge climate
    field: temperature
    above: 57
    below: 300
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Lounge climate/availability]
    detects: {fire: 0.1, fire_in_living_room: 0.4}
    false_alarm: {every: 20y}
    responds_within: 5min
  # Kitchen leak (kitchen)
  kitchen_leak:
    kind: water
    topic: zigbee2mqtt/Kitchen leak
    field: water_leak
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Kitchen leak/availability]
    detects: {leak_at_kitchen_leak: 0.9, mopping: 0.5}
    false_alarm: {every: 1y, lasts: 20s}
  # Utility leak (utility)
  utility_leak:
    kind: water
    topic: zigbee2mqtt/Utility leak
    field: water_leak
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Utility leak/availability]
    detects: {leak_at_utility_leak: 0.9, mopping: 0.5}
    false_alarm: {every: 1y, lasts: 20s}
  # Back door
  back_door:
    kind: contact
    topic: zigbee2mqtt/Back door
    field: contact
    alarm_when: [false]
    clear_when: [true]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Back door/availability]
  # Kitchen window (kitchen)
  kitchen_window:
    kind: contact
    topic: zigbee2mqtt/Kitchen window
    field: contact
    alarm_when: [false]
    clear_when: [true]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Kitchen window/availability]
  # Landing motion (landing)
  landing_motion:
    kind: motion
    topic: zigbee2mqtt/Landing motion
    field: occupancy
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Landing motion/availability]
  # Lounge glass (living room)
  lounge_glass:
    kind: glass
    topic: ring/site/alarm/Lounge_glass/glassbreak/state
    alarm_when: ["ON"]
    clear_when: ["OFF"]
  # Lounge motion (living room)
  lounge_motion:
    kind: motion
    topic: zigbee2mqtt/Lounge motion
    field: occupancy
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Lounge motion/availability]

alerts:
  # A lone smoke alarm is seldom a fire, so the threshold alone could hold back a real one. The
  # backstop alerts after a minute of sounding, whatever the odds.
  fire:
    event: [fire, fire_in_bedroom, fire_in_kitchen, fire_in_living_room]
    threshold: 5%
    backstop: 60s
    severity: critical
  # Opens once a floor has stayed wet for longer than mopping explains.
  leak: {event: [leak_at_kitchen_leak, leak_at_utility_leak], threshold: 20%}
