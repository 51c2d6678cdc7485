"""Replays a history through an engine, and yields what the daemon would publish."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from edged.analysis.replay_driver import ReplayDriver, TimedEvent
from edged.config.schema import Home
from edged.engine.engine import Engine
from edged.engine.messages import Message
from edged.engine.times import TimeLike, to_unix_time


class TimedPublication(NamedTuple):
    time: float
    topic: str
    payload: Any
    retain: bool


def replay_events(
    home: Home,
    messages: Iterable[Message],
    until: TimeLike | None = None,
    engine_class: type[Engine] = Engine,
    publishes_drift: bool = True,
) -> Iterator[TimedEvent]:
    """Yield the events that the daemon would publish, up to `until` or the last message."""
    driver, end = None, None if until is None else to_unix_time(until)
    for message in messages:
        if end is not None and message.time > end:
            break
        if not driver:
            engine = engine_class(home, message.time, publishes_drift=publishes_drift)
            driver = ReplayDriver(engine, message.time)
        yield from driver.advance_before(message)
        yield from driver.receive(message)
    if driver:
        yield from driver.iterate_until(driver.now if end is None else end)


def replay(
    home: Home, messages: Iterable[Message], until: TimeLike | None = None
) -> Iterator[TimedPublication]:
    """Yield the messages that the daemon would publish, up to `until` or the last message."""
    for time, event in replay_events(home, messages, until):
        yield TimedPublication(time, *event)
