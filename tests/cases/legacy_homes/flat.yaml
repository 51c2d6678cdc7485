# yaml-language-server: $schema=home.schema.json
# Written by `edged init`. edged supplements certified alarms. It never replaces or hushes one.
#
# A rate with a source beside it is a US figure. Every other number is a guess. `edged check`
# shows what would alert and when, so run it after each edit.
#
# `detects` is the chance that a cause sets the sensor off. With many sensors each gets a share,
# so that the quiet ones cannot outvote an alarm.
#
# There is no intrusion alert: with one sensor, nothing could confirm its alarm. It is only
# recorded.

context:
  # When nobody cooks, by this machine's time zone.
  night: {between: ["23:00", "06:00"]}

causes:
  # NFPA counts one reported fire per 310 US households a year.
  fire: {every: 310y}
  # Toast and frying that make enough smoke to be noticed.
  cooking: {every: 60d, lasts: 45s, when: [{if: {night: "on"}, every: 50y}]}

sensors:
  # Hall smoke (hall)
  hall_smoke:
    kind: smoke
    topic: zigbee2mqtt/Hall smoke
    field: smoke
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Hall smoke/availability]
    detects: {fire: 0.85, cooking: 0.3}
    false_alarm: {every: 2y, lasts: 20s}
  # Front door
  front_door:
    kind: contact
    topic: zigbee2mqtt/Front door
    field: contact
    alarm_when: [false]
    clear_when: [true]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Front door/availability]

alerts:
  # A lone smoke alarm is seldom a fire, so the threshold alone could hold back a real one. The
  # backstop alerts after a minute of sounding, whatever the odds.
  fire: {threshold: 5%, backstop: 60s, severity: critical}
