"""The baseline daemon: `echo.py PORT HOME DETECTOR...` parses reports and publishes changes."""

import json
import socket
import sys

import paho.mqtt.client as mqtt

port, home, *detectors = sys.argv[1:]
sounding = dict.fromkeys(detectors, False)


def on_connect(client, *_):
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.subscribe(f"sensors/{home}/+", qos=1)


def on_publish(client, *_):
    """Set TCP_QUICKACK, or a default Mosquitto delays the next message by 40 ms."""
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def on_message(client, _, message):
    sensor, alarm = message.topic.rpartition("/")[2], json.loads(message.payload)["alarm"]
    if sounding.get(sensor, alarm) != alarm:
        sounding[sensor] = alarm
        topic = f"{home}/{home}/{'alerts' if alarm else 'state'}/{sensor.partition('_')[0]}"
        client.publish(topic, json.dumps({"sensor": sensor}), qos=1)


client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
client.on_connect, client.on_message, client.on_publish = on_connect, on_message, on_publish
client.connect("127.0.0.1", int(port))
client.loop_forever()
