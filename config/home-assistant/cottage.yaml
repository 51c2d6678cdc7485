# A home that Home Assistant serves alone, with no MQTT broker:
#   edged run cottage.yaml --home-assistant http://HOST:8123 --home-assistant-token-file FILE
# edged supplements certified alarms. It never replaces or hushes one.
preset: residential

context:
  panel: {kind: panel, entity: alarm_control_panel.house}

sensors:
  hall_smoke: {kind: smoke, room: hall, entity: binary_sensor.hall_smoke, battery: sensor.hall_battery}
  sink_leak: {kind: water, room: kitchen, entity: binary_sensor.sink_leak}
  front_door: {kind: contact, room: hall, entity: binary_sensor.front_door}

recipients:
  owner: {service: notify.mobile_app_phone}

actions:
  close_valve:
    alerts: [leak]
    service: valve.close_valve
    entity: valve.mains
    verify: {entity: valve.mains, equals: closed}
