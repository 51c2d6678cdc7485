# What every flat in the block has. Run them all with `edged run config/flats`.
# Each flat has its own Zigbee2MQTT bridge, whose base topic is block/NUMBER.
preset: residential
timezone: Europe/London
sensors:
  hall_smoke:
    kind: smoke
    room: hall
    name: Flat {flat} smoke alarm
    bridge: block/{flat}
    topic: block/{flat}/Hall smoke
  bathroom_floor:
    kind: water
    room: bathroom
    name: Flat {flat} bathroom floor
    bridge: block/{flat}
    topic: block/{flat}/Bathroom floor
  boiler_co:
    kind: co
    name: Flat {flat} CO alarm
    bridge: block/{flat}
    topic: block/{flat}/Boiler CO
