# A two-storey house with a cat, an alarm panel, and smoke, CO, water and intrusion sensors.
# edged supplements certified alarms. It never replaces or silences one.
#
# The preset supplies the causes, the numbers and the supervision, and any key written here wins.
# `edged expand config/house.yaml` shows them all, and `edged check` shows what they do.
preset: residential
pets: true

# The exit delay: the time that you have to leave after arming.
grace: 90s

context:
  panel: {kind: panel, topic: alarmo/state}
  stove: {topic: shellies/stove/relay/0/power, above: 100}

# The preset knows nothing of the stove's power meter, so these add it. The rates are guesses.
causes:
  fire:
    when: [{if: {stove: on}, every: 25y}]
  cooking:
    # The toaster is not on the meter, so smoke is possible with the stove off.
    every: 2y
    when:
      - {if: {stove: on}, every: 20h}
      - {if: {panel: [armed_away, armed_vacation]}, prior: 0}

sensors:
  kitchen_smoke: {kind: smoke, room: kitchen, topic: zigbee2mqtt/Kitchen smoke}
  landing_smoke: {kind: smoke, room: landing, topic: zigbee2mqtt/Landing smoke}
  kitchen_heat: {kind: heat, room: kitchen, topic: zigbee2mqtt/Kitchen climate}
  boiler_co: {name: Boiler CO, kind: co, room: utility room, topic: zigbee2mqtt/Boiler CO}

  sink:
    name: Floor by the sink
    kind: water
    room: kitchen
    topic: shellies/flood-sink/sensor/flood
  washing_machine:
    name: Floor by the washing machine
    kind: water
    room: utility room
    topic: shellies/flood-washer/sensor/flood

  front_door: {kind: contact, placement: door, topic: zigbee2mqtt/Front door}
  back_door: {kind: contact, placement: door, topic: zigbee2mqtt/Back door}
  hall_motion: {kind: motion, room: hall, topic: zigbee2mqtt/Hall motion}
  lounge_motion: {kind: motion, room: lounge, topic: zigbee2mqtt/Lounge motion}
  hall_camera:
    kind: camera
    room: hall
    topic: frigate/hall/person
    above: 0
    availability: frigate/available
    # Guesses: this camera does not take the cat for a person, and it is seldom wrong.
    detects: {pet: 0}
    false_alarm: {every: 2y}

alerts:
  # A single smoke alarm is seldom a fire, so the threshold alone could hold back a real one.
  # The backstop raises an alert after a minute of sounding, whatever the probability is.
  fire: {threshold: 5%, backstop: 60s}
  # A CO detector already waits before it sounds, so its backstop has no delay.
  carbon_monoxide: {threshold: 5%, backstop: 0s}
  leak: {threshold: 5%, backstop: 90s}
  # `confirm` is the entry delay: the time that you have to disarm.
  intruder: {threshold: 1%, confirm: 45s, backstop: 0s}
  break_in: {threshold: 1%, confirm: 45s, backstop: 0s}
