from edged.analysis.replay import replay
from edged.config.load import parse_home
from edged.engine.messages import Message

HOME = "preset: residential\nsensors: {hall: {kind: smoke, topic: zigbee2mqtt/Hall}}"


def test_a_low_battery_is_not_restored_by_its_sensor_going_offline():
    messages = [
        Message(0, "zigbee2mqtt/Hall", b'{"smoke": false, "battery": 2}'),
        Message(1000, "zigbee2mqtt/Hall/availability", b"offline"),
        Message(5000, "zigbee2mqtt/Hall/availability", b"online"),
        Message(7000, "zigbee2mqtt/Hall", b'{"smoke": false, "battery": 100}'),
    ]
    advisories = [
        (row.time, row.payload["title"])
        for row in replay(parse_home(HOME), messages, until=9000)
        if "/advisories/" in row.topic
    ]
    assert advisories == [
        (300, "Hall: battery at 2%"),
        (1300, "Hall: offline"),
        (5300, "Resolved: Hall: offline"),
        (7300, "Resolved: Hall: battery at 2%"),
    ]
