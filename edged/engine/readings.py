"""A decoded message with its times, and the change that it makes to a channel."""

from dataclasses import dataclass
from typing import NamedTuple

from edged.engine.decoder import NonValue


@dataclass(slots=True)
class Reading:
    value: str | NonValue
    # The earliest and the latest time at which it can have occurred. They differ only in a
    # backlog, for a message that has no time of its own.
    event_time: float
    latest_time: float
    retained: bool = False
    is_backlog: bool = False
    text: str = ""  # the value before classification, or why it is NonValue.UNREADABLE
    is_newer: bool = False  # its own time is later than that of every earlier message
    signals: tuple[tuple[str, bool], ...] = ()  # the device signals that it changes


class AlarmSpan(NamedTuple):
    start: float
    end: float  # infinite while the alarm lasts


class Change(NamedTuple):
    """What an operation did to a channel. An operation that did nothing returns None instead."""

    is_persistent: bool = True  # the channel's record changed, so a replay needs the message
    is_new_value: bool = False
    previous_value: str | None = None
    trip_time: float | None = None  # the event time of an alarm that has just become evidence
    span: AlarmSpan | None = None  # an alarm that backstops count, as it begins or ends
    is_bounce: bool = False  # an alarm cleared before it had lasted for the sensor's `for`
    tamper_time: float | None = None  # the event time of a tamper signal that has just begun
    error: str = ""
    is_repeat: bool = False  # a sender that never clears has sent a sounding alarm again


PERSISTENT_CHANGE = Change()
TRANSIENT_CHANGE = Change(is_persistent=False)
