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
  # House alarm. It shows pending and triggered while somebody walks in, so those count as armed.
  # Until its state is heard, it counts as disarmed.
  panel:
    topic: ring/3f6c1a52-loc/alarm/77aa10c3-panel/alarm/state
    availability: [ring/3f6c1a52-loc/alarm/77aa10c3-panel/status]

causes:
  # NFPA counts one reported fire per 310 US households a year. The half given to this cause is fire
  # that reaches beyond its room.
  fire: {every: 600y}
  fire_in_hall: {every: 2000y}
  fire_in_kitchen: {every: 750y}
  fire_in_landing: {every: 2000y}
  # Toast and frying that make enough smoke to be noticed.
  cooking: {every: 60d, lasts: 45s, when: [{if: {night: "on"}, every: 50y}]}
  # A guess, from NFPA's count of US incidents. Two call-outs in three find no CO.
  carbon_monoxide: {every: 1500y}
  # Mops and splashes dry. A leak does not, so its odds climb while the floor stays wet.
  mopping: {every: 60d, lasts: 20s}
  # A leak wets one spot, so each sensor has its own: dry floors elsewhere say nothing.
  leak_at_etage_salle_d_eau_fuite: {every: 50y}
  leak_at_garage_node_floor_wet: {every: 50y}
  leak_at_nodeid_21_water: {every: 50y}
  leak_at_pantry_node: {every: 50y}
  leak_at_sink_flood: {every: 50y}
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
  # An animal, or a robot vacuum, on the move.
  pet: {every: 2h}
  # The post, a neighbour or a fox.
  passer_by: {every: 1d}

sensors:
  # Hall-Smoke (hall)
  hall_smoke:
    kind: smoke
    topic: zwave/Hall/Smoke/notification/endpoint_0/Smoke_Alarm/Sensor_status
    field: value
    alarm_when: [1, 2]
    clear_when: [0]
    availability:
      - zwave/Hall/Smoke/status
      - zwave/_CLIENTS/ZWAVE_GATEWAY-attic/status
      - zwave/driver/status
    detects: {fire: 0.5, fire_in_hall: 0.85, cooking: 0.3}
    false_alarm: {every: 2y, lasts: 20s}
  # landing_smoke (landing)
  landing_smoke:
    kind: smoke
    topic: zigbee2mqtt/landing_smoke
    field: smoke
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/landing_smoke/availability]
    detects: {fire: 0.5, fire_in_landing: 0.85, cooking: 0.05}
    false_alarm: {every: 2y, lasts: 20s}
  # kitchen_th (kitchen)
  kitchen_th:
    kind: heat
    topic: zigbee2mqtt/kitchen_th
    field: temperature
    above: 57
    below: 300
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/kitchen_th/availability]
    detects: {fire: 0.1, fire_in_kitchen: 0.4}
    false_alarm: {every: 20y}
    responds_within: 5min
  # garage-node Ceiling temp (garage). It only backs up the alarms. If it hangs in a room's air, add
  # `kind: heat`.
  garage_node_ceiling_temp:
    topic: garage-node/sensor/ceiling_temp/state
    above: 57
    below: 300
    availability: [garage-node/status]
    detects: {fire: 0.15}
    false_alarm: {prior: 0.05}
    responds_within: 5min
  # Pantry node (pantry). It only backs up the alarms. If it hangs in a room's air, add `kind:
  # heat`.
  pantry_node_temperature:
    topic: diy/pantry/state
    field: t
    above: 135
    below: 572
    availability: [diy/pantry/status]
    detects: {fire: 0.15}
    false_alarm: {prior: 0.05}
    responds_within: 5min
  # Bedroom CO (bedroom)
  bedroom_co:
    kind: co
    topic: ring/3f6c1a52-loc/alarm/b81e44d0-co/co/state
    alarm_when: ["ON"]
    clear_when: ["OFF"]
    availability: [ring/3f6c1a52-loc/alarm/b81e44d0-co/status]
    detects: {carbon_monoxide: 0.9}
    false_alarm: {every: 750y}
  # Étage/Salle d'eau fuite (bathroom)
  etage_salle_d_eau_fuite:
    kind: water
    topic: "zigbee2mqtt/Étage/Salle d'eau fuite"
    field: water_leak
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, "zigbee2mqtt/Étage/Salle d'eau fuite/availability"]
    detects: {leak_at_etage_salle_d_eau_fuite: 0.9, mopping: 0.2}
    false_alarm: {every: 1y, lasts: 20s}
  # garage-node Floor wet (garage)
  garage_node_floor_wet:
    kind: water
    topic: garage-node/binary_sensor/floor_wet/state
    alarm_when: ["ON"]
    clear_when: ["OFF"]
    availability: [garage-node/status]
    detects: {leak_at_garage_node_floor_wet: 0.9, mopping: 0.2}
    false_alarm: {every: 1y, lasts: 20s}
  # nodeID_21 water
  nodeid_21_water:
    kind: water
    topic: zwave/21/113/0/Water_Alarm/Sensor_status
    field: value
    alarm_when: [1, 2]
    clear_when: [0]
    availability: [zwave/21/status, zwave/_CLIENTS/ZWAVE_GATEWAY-attic/status, zwave/driver/status]
    detects: {leak_at_nodeid_21_water: 0.9, mopping: 0.2}
    false_alarm: {every: 1y, lasts: 20s}
  # Pantry node (pantry)
  pantry_node:
    kind: water
    topic: diy/pantry/state
    field: wet
    alarm_when: [1]
    clear_when: [0]
    availability: [diy/pantry/status]
    detects: {leak_at_pantry_node: 0.9, mopping: 0.2}
    false_alarm: {every: 1y, lasts: 20s}
  # Sink flood
  sink_flood:
    kind: water
    topic: shellies/shellyflood-7A41C2/sensor/flood
    alarm_when: ["true"]
    clear_when: ["false"]
    stale_after: 14.4h
    detects: {leak_at_sink_flood: 0.9, mopping: 0.2}
    false_alarm: {every: 1y, lasts: 20s}
  # back_door
  back_door:
    kind: contact
    topic: zigbee2mqtt/back_door
    field: contact
    alarm_when: [false]
    clear_when: [true]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/back_door/availability]
    detects: {intruder: 0.2, resident: 0.2, break_in: 0.2}
    false_alarm: {every: 1095d}
  # Hall PIR (hall)
  hall_pir:
    kind: motion
    topic: zigbee2mqtt/Hall PIR
    field: occupancy
    alarm_when: [true]
    clear_when: [false]
    availability: [zigbee2mqtt/bridge/state, zigbee2mqtt/Hall PIR/availability]
    detects: {intruder: 0.33, resident: 0.33, resident_indoors: 0.33, pet: 0.6}
    false_alarm: {every: 135d}
  # Lounge glass (living room)
  lounge_glass:
    kind: glass
    topic: ring/3f6c1a52-loc/alarm/c20f9a17-gb/glassbreak/state
    alarm_when: ["ON"]
    clear_when: ["OFF"]
    availability: [ring/3f6c1a52-loc/alarm/c20f9a17-gb/status]
    detects: {intruder: 0.13, resident: 0.13, break_in: 0.13}
    false_alarm: {every: 548d}
  # nodeID_14 contact
  nodeid_14_contact:
    kind: contact
    topic: zwave/14/113/0/Access_Control/Door_state_simple
    field: value
    alarm_when: [22, 5632, 5633]
    clear_when: [23]
    availability: [zwave/14/status, zwave/_CLIENTS/ZWAVE_GATEWAY-attic/status, zwave/driver/status]
    detects: {intruder: 0.2, resident: 0.2, resident_indoors: 0.2}
    false_alarm: {every: 1095d}
  # nodeID_9 motion
  nodeid_9_motion:
    kind: motion
    topic: zwave/9/113/0/Home_Security/Motion_sensor_status
    field: value
    alarm_when: [7, 8]
    clear_when: [0]
    availability: [zwave/9/status, zwave/_CLIENTS/ZWAVE_GATEWAY-attic/status, zwave/driver/status]
    detects: {intruder: 0.33, resident: 0.33, resident_indoors: 0.33, pet: 0.6}
    false_alarm: {every: 135d}
  # Porch motion (outdoors)
  porch_motion:
    kind: motion
    topic: shellies/shellymotionsensor-60A4D1/status
    field: motion
    alarm_when: [true, 1]
    clear_when: [false, 0]
    stale_after: 72min
    detects: {intruder: 0.33, resident: 0.33, resident_indoors: 0.33, pet: 0.6, passer_by: 0.33}
    false_alarm: {every: 135d}

alerts:
  # A lone smoke alarm is seldom a fire, so the threshold alone could hold back a real one. The
  # backstop alerts after a minute of sounding, whatever the odds.
  fire:
    event: [fire, fire_in_hall, fire_in_kitchen, fire_in_landing]
    threshold: 5%
    backstop: 60s
    severity: critical
  # The detector has done its waiting by the time it sounds, so this alerts at once.
  carbon_monoxide: {threshold: 5%, backstop: 0s, severity: critical}
  # Opens once a floor has stayed wet for longer than mopping explains.
  leak:
    event:
      - leak_at_etage_salle_d_eau_fuite
      - leak_at_garage_node_floor_wet
      - leak_at_nodeid_21_water
      - leak_at_pantry_node
      - leak_at_sink_flood
    threshold: 20%
  # Needs two sensors. `confirm` is your time to disarm: match it to the panel's entry delay.
  intruder: {threshold: 3%, confirm: 60s, severity: critical}
  # Armed with people at home, one outer door or window is enough, long as the odds are. Keep
  # `confirm` shorter than `grace`, after which the door is forgotten.
  break_in: {threshold: 0.02%, confirm: 60s, severity: critical}
