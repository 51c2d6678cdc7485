# The house of `edged demo --web`. Its delays are short, so that a scene does not keep you waiting.
home: demo
preset: residential
pets: true
grace: 5s

context:
  panel: {kind: panel, exit_delay: 5s}

sensors:
  kitchen_smoke: {kind: smoke, room: kitchen, topic: zigbee2mqtt/Kitchen smoke}
  kitchen_heat: {name: Kitchen thermometer, kind: heat, room: kitchen, topic: zigbee2mqtt/Kitchen climate}
  sink: {name: Under the sink, kind: water, room: kitchen, topic: zigbee2mqtt/Sink}
  back_door: {kind: contact, placement: door, room: kitchen, topic: zigbee2mqtt/Back door}
  hall_smoke: {kind: smoke, room: hall, topic: zigbee2mqtt/Hall smoke}
  hall_motion: {kind: motion, room: hall, topic: zigbee2mqtt/Hall motion}
  front_door: {kind: contact, placement: door, room: hall, topic: zigbee2mqtt/Front door}
  lounge_motion: {kind: motion, room: lounge, topic: zigbee2mqtt/Lounge motion}
  lounge_window: {kind: contact, placement: window, room: lounge, topic: zigbee2mqtt/Lounge window}
  landing_smoke: {kind: smoke, room: landing, topic: zigbee2mqtt/Landing smoke}
  boiler_co: {name: Boiler CO, kind: co, room: utility room, topic: zigbee2mqtt/Boiler CO}
  washer: {name: Washing machine, kind: water, room: utility room, topic: zigbee2mqtt/Washer}

alerts:
  fire: {threshold: 5%, backstop: 60s}
  leak: {threshold: 5%, backstop: 90s}
  intruder: {threshold: 1%, confirm: 15s, backstop: 0s}
  break_in: {threshold: 1%, confirm: 15s, backstop: 0s}

recipients:
  owner: {name: Sam, url_file: owner}
  neighbour: {name: Alex next door, url_file: neighbour, after: 3min}
