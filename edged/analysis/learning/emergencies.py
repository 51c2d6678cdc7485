"""The emergencies that the preset is designed to catch, as timelines of a home's own sensors."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

from edged.config.kinds import get_traits
from edged.config.schema import Home, Sensor
from edged.config.values import MINUTE
from edged.engine.wording import format_list, format_title

_PERIMETER_PLACEMENTS = ("door", "window", "bedroom_window")
# The durations are guesses, in seconds.
CONTINUOUS_SECONDS, SPREAD_SECONDS = 15 * MINUTE, 30.0
BURST_SECONDS, BURST_INTERVAL, BURST_COUNT = 20.0, 4 * MINUTE, 10
TRIP_SECONDS, TRIP_INTERVAL = 20.0, MINUTE
MAX_PAIRED_GROUP_COUNT = 8

Alarm = tuple[str, float, float]  # sensor, start and duration


class Emergency(NamedTuple):
    description: str
    alarms: list[Alarm]


def is_perimeter(sensor: Sensor) -> bool:
    """Return whether `sensor` detects an entry. Without a placement, every contact does."""
    if sensor.placement:
        return sensor.placement in _PERIMETER_PLACEMENTS
    traits = get_traits(sensor.kind)
    return traits.is_perimeter or traits.is_edge_triggered


def is_interior(sensor: Sensor) -> bool:
    is_indoors = sensor.placement in (None, "interior") and not is_perimeter(sensor)
    return is_indoors and get_traits(sensor.kind).is_intrusion


def get_display_name(home: Home, sensor: str) -> str:
    return home.sensors[sensor].name or format_title(sensor)


def generate_emergencies(home: Home, groups: Sequence[Sequence[str]]) -> Iterator[Emergency]:
    """The sensors of one of `groups` behave alike, so its first members represent it."""

    def describe_group(group: Sequence[str]) -> str:
        return " or ".join(format_list(get_display_name(home, n) for n in group).rsplit(" and ", 1))

    def generate_pairs(subset: Sequence[Sequence[str]]) -> Iterator[tuple[str, str, str]]:
        for first, second in combinations_with_replacement(subset[:MAX_PAIRED_GROUP_COUNT], 2):
            if first[0] != second[-1]:
                names = (get_display_name(home, name) for name in (first[0], second[-1]))
                yield first[0], second[-1], " and then ".join(names)

    specs = [(group, home.sensors[group[0]]) for group in groups]
    hazard = [group for group, spec in specs if get_traits(spec.kind).is_safety_critical]
    interior = [group for group, spec in specs if is_interior(spec)]
    for group in hazard:
        names = describe_group(group)
        yield Emergency(f"{names} in continuous alarm", [(group[0], 0.0, CONTINUOUS_SECONDS)])
        bursts = [(group[0], index * BURST_INTERVAL, BURST_SECONDS) for index in range(BURST_COUNT)]
        yield Emergency(f"{names} in short, repeated alarms", bursts)
    for first, second, names in generate_pairs(hazard):
        alarms = [(first, 0.0, CONTINUOUS_SECONDS), (second, SPREAD_SECONDS, CONTINUOUS_SECONDS)]
        yield Emergency(f"{names} in alarm", alarms)
    rooms = [name for group in interior for name in group[:2]][:MAX_PAIRED_GROUP_COUNT]
    for group in (group for group, spec in specs if is_perimeter(spec)):
        entry = f"an entry at {describe_group(group)}"
        yield Emergency(entry, _build_trips(group[:1]))
        if rooms:
            yield Emergency(f"{entry}, with motion inside", _build_trips([group[0], *rooms]))
    for group in interior:
        description = f"repeated motion at {describe_group(group)}, with no entry seen"
        yield Emergency(description, _build_trips([group[0]] * 4))
    for first, second, names in generate_pairs(interior):
        yield Emergency(f"motion at {names}, with no entry seen", _build_trips([first, second]))


def _build_trips(sensors: Sequence[str]) -> list[Alarm]:
    return [(name, index * TRIP_INTERVAL, TRIP_SECONDS) for index, name in enumerate(sensors)]
