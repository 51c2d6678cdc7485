# yaml-language-server: $schema=home.schema.json
# Written by `edged init`. edged supplements certified alarms. It never replaces or hushes one.
#
# A rate with a source beside it is a US figure. Every other number is a guess. `edged check`
# shows what would alert and when, so run it after each edit.
#
# `detects` is the chance that a cause sets the sensor off. With many sensors each gets a share,
# so that the quiet ones cannot outvote an alarm.

grace: 90s

context:
  # When nobody cooks, by this machine's time zone.
  night: {between: ["23:00", "06:00"]}
  # Alarmo. It shows pending and triggered while somebody walks in, so those count as armed. Until
  # its state is heard, it counts as disarmed.
  panel: {topic: alarmo/state}

causes:
  # NFPA counts one reported fire per 310 US households a year.
  fire: {every: 310y}
  # Toast and frying that make enough smoke to be noticed.
  cooking: {every: 60d, lasts: 45s, when: [{if: {night: "on"}, every: 50y}]}
  # Somebody who belongs here, anywhere in the house. While armed: one who forgot to disarm.
  resident:
    prior: 0.9
    when:
      - {if: {panel: [armed_away, armed_vacation, pending, triggered, armed_home, armed_night, armed_custom_bypass]}, every: 5y}
  # Armed with people at home: they move about, but leave outer doors and windows shut.
  resident_indoors:
    prior: 0
    when: [{if: {panel: [armed_home, armed_night, armed_custom_bypass]}, prior: 0.9}]
  # The US Bureau of Justice Statistics counts a burglary or attempt per 36 households a year. It is
  # weighed only against an empty house, so that a party cannot add up to one.
  intruder:
    given: [resident, resident_indoors]
    table:
      - [true, true, 0]
      - [true, false, 0]
      - [false, true, 0]
      - [false, false, 2.6e-07]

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
  # Bathroom door (bathroom)
  bathroom_door:
    kind: contact
    topic: zigbee2mqtt/Bathroom door
    field: contact
    alarm_when: [false]
    clear_when: [true]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Bathroom door/availability]
    detects: {intruder: 0.3, resident: 0.3, resident_indoors: 0.3}
    false_alarm: {every: 730d}
  # French doors
  french_doors:
    kind: contact
    topic: zigbee2mqtt/French doors
    field: contact
    alarm_when: [false]
    clear_when: [true]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/French doors/availability]
    detects: {intruder: 0.3, resident: 0.3, resident_indoors: 0.3}
    false_alarm: {every: 730d}
  # Hall motion (hall)
  hall_motion:
    kind: motion
    topic: zigbee2mqtt/Hall motion
    field: occupancy
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Hall motion/availability]
    detects: {intruder: 0.5, resident: 0.5, resident_indoors: 0.5}
    false_alarm: {every: 90d}
  # Kitchen door (kitchen)
  kitchen_door:
    kind: contact
    topic: zigbee2mqtt/Kitchen door
    field: contact
    alarm_when: [false]
    clear_when: [true]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Kitchen door/availability]
    detects: {intruder: 0.3, resident: 0.3, resident_indoors: 0.3}
    false_alarm: {every: 730d}

alerts:
  # A lone smoke alarm is seldom a fire, so the threshold alone could hold back a real one. The
  # backstop alerts after a minute of sounding, whatever the odds.
  fire: {threshold: 5%, backstop: 60s, severity: critical}
  # Needs two sensors. `confirm` is your time to disarm: match it to the panel's entry delay.
  intruder: {threshold: 3%, confirm: 60s, severity: critical}
