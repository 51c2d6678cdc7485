# This resident has a carer, who is told of a morning without movement and of a cold flat.
extends: flat.template.yaml
variables: {flat: 3}
sensors:
  hall_motion: {kind: motion, bridge: block/3, topic: block/3/Hall motion}
  not_up: {kind: inactivity, name: Flat 3, sensors: [hall_motion], between: ["06:00", "10:00"]}
  cold:
    kind: limit
    name: Flat 3 lounge
    bridge: block/3
    topic: block/3/Lounge climate
    field: temperature
    below: 14
    unit: °C
    for: 2h
