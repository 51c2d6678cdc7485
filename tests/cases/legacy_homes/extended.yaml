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
  # Alarmo. It shows pending and triggered while somebody walks in, so those count as armed. Until
  # its state is heard, it counts as disarmed.
  panel: {topic: alarmo/state}

causes:
  # NFPA counts one reported fire per 310 US households a year. The half given to this cause is fire
  # that reaches beyond its room.
  fire: {every: 600y}
  fire_in_bedroom: {every: 2000y}
  fire_in_kitchen: {every: 750y}
  # Toast and frying that make enough smoke to be noticed.
  cooking: {every: 60d, lasts: 45s, when: [{if: {night: "on"}, every: 50y}]}
  # Mops and splashes dry. A leak does not, so its odds climb while the floor stays wet.
  mopping: {every: 60d, lasts: 20s}
  # A leak wets one spot, so each sensor has its own: dry floors elsewhere say nothing.
  leak_at_kitchen_leak: {every: 50y}
  fire_in_living_room: {every: 2000y}
  # A leak wets one spot, so each sensor has its own: dry floors elsewhere say nothing.
  leak_at_utility_leak: {every: 50y}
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
  # Somebody is at home in 28% of burglaries, by the same bureau.
  break_in:
    prior: 0
    when: [{if: {panel: [armed_home, armed_night, armed_custom_bypass]}, every: 130y}]
  fire_in_hall: {every: 2000y}
  fire_in_landing: {every: 2000y}
  # A guess, from NFPA's count of US incidents. Two call-outs in three find no CO.
  carbon_monoxide: {every: 1500y}
  # A leak wets one spot, so each sensor has its own: dry floors elsewhere say nothing.
  leak_at_bathroom_leak: {every: 50y}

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
  # Back door
  back_door:
    detects: {intruder: 0.24, resident: 0.24, break_in: 0.24}
    false_alarm: {every: 912d}
    kind: contact
    topic: zigbee2mqtt/Back door
    field: contact
    alarm_when: [false]
    clear_when: [true]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Back door/availability]
  # Landing motion (landing)
  landing_motion:
    detects: {intruder: 0.4, resident: 0.4, resident_indoors: 0.4}
    false_alarm: {every: 112d}
    kind: motion
    topic: zigbee2mqtt/Landing motion
    field: occupancy
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Landing motion/availability]
  # Lounge glass (living room)
  lounge_glass:
    detects: {intruder: 0.16, resident: 0.16, break_in: 0.16}
    false_alarm: {every: 456d}
    kind: glass
    topic: ring/site/alarm/Lounge_glass/glassbreak/state
    alarm_when: ["ON"]
    clear_when: ["OFF"]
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
  # Kitchen window (kitchen)
  kitchen_window:
    kind: contact
    topic: zigbee2mqtt/Kitchen window
    field: contact
    alarm_when: [false]
    clear_when: [true]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Kitchen window/availability]
    detects: {intruder: 0.24, resident: 0.24, break_in: 0.24}
    false_alarm: {every: 912d}
  # Lounge motion (living room)
  lounge_motion:
    kind: motion
    topic: zigbee2mqtt/Lounge motion
    field: occupancy
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Lounge motion/availability]
    detects: {intruder: 0.4, resident: 0.4, resident_indoors: 0.4}
    false_alarm: {every: 112d}
  # Hall smoke (hall)
  hall_smoke:
    kind: smoke
    topic: zigbee2mqtt/Hall smoke
    field: smoke
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Hall smoke/availability]
    detects: {fire: 0.4, fire_in_hall: 0.85, cooking: 0.24}
    false_alarm: {every: 2y, lasts: 20s}
  # Landing smoke (landing)
  landing_smoke:
    kind: smoke
    topic: zigbee2mqtt/Landing smoke
    field: smoke
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Landing smoke/availability]
    detects: {fire: 0.4, fire_in_landing: 0.85, cooking: 0.04}
    false_alarm: {every: 2y, lasts: 20s}
  # Kitchen climate (kitchen)
  kitchen_climate:
    kind: heat
    topic: zigbee2mqtt/Kitchen climate
    field: temperature
    above: 57
    below: 300
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Kitchen climate/availability]
    detects: {fire: 0.1, fire_in_kitchen: 0.4}
    false_alarm: {every: 20y}
    responds_within: 5min
  # Boiler CO
  boiler_co:
    kind: co
    topic: zigbee2mqtt/Boiler CO
    field: carbon_monoxide
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Boiler CO/availability]
    detects: {carbon_monoxide: 0.9}
    false_alarm: {every: 750y}
  # Bathroom leak (bathroom)
  bathroom_leak:
    kind: water
    topic: zigbee2mqtt/Bathroom leak
    field: water_leak
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Bathroom leak/availability]
    detects: {leak_at_bathroom_leak: 0.9, mopping: 0.33}
    false_alarm: {every: 1y, lasts: 20s}
  # Bedroom window (bedroom)
  bedroom_window:
    kind: contact
    topic: zigbee2mqtt/Bedroom window
    field: contact
    alarm_when: [false]
    clear_when: [true]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Bedroom window/availability]
    detects: {intruder: 0.12, resident: 0.12, resident_indoors: 0.12}
    false_alarm: {every: 1825d}
  # Front door
  front_door:
    kind: contact
    topic: zigbee2mqtt/Front door
    field: contact
    alarm_when: [false]
    clear_when: [true]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Front door/availability]
    detects: {intruder: 0.12, resident: 0.12, break_in: 0.12}
    false_alarm: {every: 1825d}
  # Hall motion (hall)
  hall_motion:
    kind: motion
    topic: zigbee2mqtt/Hall motion
    field: occupancy
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Hall motion/availability]
    detects: {intruder: 0.2, resident: 0.2, resident_indoors: 0.2}
    false_alarm: {every: 225d}
  # Kitchen motion (kitchen)
  kitchen_motion:
    kind: motion
    topic: zigbee2mqtt/Kitchen motion
    field: occupancy
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Kitchen motion/availability]
    detects: {intruder: 0.2, resident: 0.2, resident_indoors: 0.2}
    false_alarm: {every: 225d}
  # Lounge window (living room)
  lounge_window:
    kind: contact
    topic: zigbee2mqtt/Lounge window
    field: contact
    alarm_when: [false]
    clear_when: [true]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Lounge window/availability]
    detects: {intruder: 0.12, resident: 0.12, break_in: 0.12}
    false_alarm: {every: 1825d}

alerts:
  # A lone smoke alarm is seldom a fire, so the threshold alone could hold back a real one. The
  # backstop alerts after a minute of sounding, whatever the odds.
  fire:
    event: [fire, fire_in_bedroom, fire_in_kitchen, fire_in_living_room, fire_in_hall, fire_in_landing]
    threshold: 5%
    backstop: 60s
    severity: critical
  # Opens once a floor has stayed wet for longer than mopping explains.
  leak: {event: [leak_at_kitchen_leak, leak_at_utility_leak, leak_at_bathroom_leak], threshold: 20%}
  # Needs two sensors. `confirm` is your time to disarm: match it to the panel's entry delay.
  intruder: {threshold: 3%, confirm: 60s, severity: critical}
  # Armed with people at home, one outer door or window is enough, long as the odds are. Keep
  # `confirm` shorter than `grace`, after which the door is forgotten.
  break_in: {threshold: 0.02%, confirm: 60s, severity: critical}
  # The detector has done its waiting by the time it sounds, so this alerts at once.
  carbon_monoxide: {threshold: 5%, backstop: 0s, severity: critical}

grace: 90s
