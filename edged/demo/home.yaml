# The house of `edged demo`. config/house.yaml is the one to start from.
home: demo
preset: residential
pets: true

# The demo shortens the durations that are written here or in the preset, so these are stated.
window: 5min
grace: 1min
interconnected: {sensors: [kitchen_smoke, hall_smoke], within: 3s, if: {night: off}}

context:
  panel: {kind: panel, topic: alarmo/state}
  # The preset would read the clock, and the demo must give the same result at any hour.
  night: {topic: demo/night}

sensors:
  kitchen_smoke: {kind: smoke, room: kitchen, topic: zigbee2mqtt/Kitchen smoke}
  hall_smoke: {kind: smoke, room: hall, topic: zigbee2mqtt/Hall smoke}
  kitchen_heat:
    name: Kitchen thermometer
    kind: heat
    room: kitchen
    topic: zigbee2mqtt/Kitchen climate
  back_door: {kind: contact, placement: door, topic: zigbee2mqtt/Back door}
  lounge_motion: {kind: motion, room: lounge, topic: zigbee2mqtt/Lounge motion}
  sink_water: {name: Sink, kind: water, room: kitchen, topic: zigbee2mqtt/Sink}

alerts:
  fire: {threshold: 5%, backstop: 60s, repeat: never}
  intruder: {threshold: 1%, confirm: 30s, backstop: 0s, repeat: never}
  break_in: {threshold: 1%, confirm: 30s, backstop: 0s, repeat: never}
  leak: {repeat: never}

recipients:
  owner: {url_file: owner, advisories: false}
  neighbour: {url_file: neighbour, alerts: [leak], after: 90s}

actions:
  close_valve:
    alerts: [leak]
    after: 30s
    topic: zigbee2mqtt/Valve/set
    payload: '{"state": "OFF"}'
    verify: {topic: zigbee2mqtt/Valve, field: state, equals: "OFF", within: 5min}
