"""The inputs that a history holds: MQTT messages and labels."""

from typing import NamedTuple


class Message(NamedTuple):
    time: float
    topic: str
    payload: bytes
    retained: bool = False


class Label(NamedTuple):
    """What really happened between two Unix times: a cause or an alert, or `not` and one."""

    start: float
    end: float
    cause: str
