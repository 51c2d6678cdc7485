"""Which channels read the messages on which topics."""

from typing import NamedTuple

from edged.config.schema import Availability
from edged.engine.home_state import HomeState
from edged.engine.input_channel import InputChannel
from edged.engine.topics import TopicMap


class Route(NamedTuple):
    channel: InputChannel
    availability: Availability | None = None
    signals: tuple[str, ...] = ()  # the device signals that the message may hold
    has_value: bool = False


def build_routes(state: HomeState) -> TopicMap[Route]:
    routes: TopicMap[Route] = TopicMap()

    def add_routes(patterns: tuple[str, ...], route: Route) -> None:
        for pattern in patterns:
            routes.add(state.zigbee.resolve_topic(route.channel.name, pattern), route)

    for context in state.contexts.values():
        add_routes(context.source.topic, Route(context, has_value=True))
    for sensor in state.sensors.values():
        add_routes(sensor.source.topic, Route(sensor, None, sensor.signals.shared, has_value=True))
        for name, signal in sensor.signals.specs.items():
            add_routes(signal.topic, Route(sensor, signals=(name,)))
    for channel in (*state.contexts.values(), *state.sensors.values()):
        for spec in channel.source.availability:
            add_routes((spec.topic,), Route(channel, spec))
    return routes
