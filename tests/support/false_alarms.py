"""A small preset home, and histories of its false alarms.

An episode is (seconds from START, alarms), and an alarm is (sensor, offset, duration).
"""

from datetime import UTC, datetime

from edged.config.values import DAY, HOUR
from edged.engine.messages import Label, Message

START = datetime(2027, 1, 4, tzinfo=UTC).timestamp()
HOME = """\
preset: residential
timezone: UTC
context:
  panel: {kind: panel, topic: panel}
sensors:
  hall: {kind: motion, topic: hall}  # by the stairs
  lounge:
    kind: motion
    topic: lounge
  office: {kind: motion, topic: office}
  front_door: {kind: contact, topic: front_door}
  kitchen_smoke: {kind: smoke, topic: kitchen_smoke}
  landing_smoke: {kind: smoke, topic: landing_smoke}
  boiler: {kind: co, topic: boiler}
  sink: {kind: water, topic: sink}
"""
SENSORS = "hall lounge office front_door kitchen_smoke landing_smoke boiler sink cellar back_door"


def build_trips(sensor, count, offset=0):
    return [(sensor, offset + 90 * index, 30) for index in range(count)]


PET = [
    (day * DAY + hour * HOUR, [("hall", 0, 30), ("lounge", 40, 30)])
    for day, hour in ((0, 9), (0, 15), (1, 12), (2, 10), (3, 16))
]
SUN = [
    (day * DAY + hour * HOUR, build_trips("lounge", 4))
    for day, hour in enumerate((13.6, 14.5, 14, 14.8, 13.9))
]
VACUUM = [
    (day * DAY + 11 * HOUR + 20 * day, build_trips("hall", 3) + build_trips("lounge", 3, 300))
    for day in range(0, 10, 2)
]


def build_history(episodes, mode="armed_away"):
    messages = [Message(START, name, b"off", True) for name in SENSORS.split()]
    messages.append(Message(START, "panel", mode.encode(), True))
    for start, alarms in episodes:
        for sensor, offset, duration in alarms:
            time = START + start + offset
            messages += [Message(time, sensor, b"on"), Message(time + duration, sensor, b"off")]
    messages.sort(key=lambda message: message.time)
    return [*messages, Message(messages[-1].time + HOUR, "panel", mode.encode())]


def build_labels(episodes, cause):
    return [
        Label(START + start, START + start + max(a + b for _, a, b in alarms), cause)
        for start, alarms in episodes
    ]
