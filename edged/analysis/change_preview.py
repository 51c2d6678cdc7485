"""What an edit of a home file changes: the protection it gives, and the incidents it raises."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from edged.analysis.learning.latency_regressions import LatencyRegression, find_latency_regressions
from edged.analysis.replay_driver import ReplayDriver, TimedEvent
from edged.config.schema import Home
from edged.config.values import DAY, MINUTE
from edged.engine.engine import Engine
from edged.engine.events import AlertRaised
from edged.engine.messages import Message
from edged.engine.wording import format_duration_in_words, format_list, format_title

PREVIEW_SECONDS = 30 * DAY
WARM_UP_SECONDS = DAY
MAX_MATCH_SECONDS = 30 * MINUTE  # between the two versions' openings of one incident
# A change in any of these can make a sensor miss an alarm, or hide that it has failed.
_READING_KEYS = (
    *("topic", "field", "where", "alarm_when", "clear_when", "above", "below", "rise", "kind"),
    *("delay", "min_readings", "availability", "stale_after"),
)


class Opening(NamedTuple):
    time: float
    alert: str
    title: str


@dataclass
class HistoryDifference:
    unchanged_count: int
    lost: list[Opening]
    added: list[Opening]
    shifted: list[tuple[Opening, float]]  # with the seconds by which it is later


def find_protection_reductions(old: Home, new: Home) -> list[str]:
    """Return a sentence for each way in which `new` protects less than `old`."""
    reductions = list(_describe_removals(old, new))
    shared = [name for name in old.alerts if name in new.alerts]
    before, after = (
        home.model_copy(update={"alerts": {name: home.alerts[name] for name in shared}})
        for home in (old, new)
    )
    cases = sorted(
        find_latency_regressions(before, after, shared),
        key=lambda case: -inf if case.after is None else case.before - case.after,
    )
    worst_cases: dict[tuple[str, ...], LatencyRegression] = {}  # over the contexts
    for case in cases:
        if case.readings.keys() <= new.sensors.keys():
            worst_cases.setdefault((case.alert, *case.readings), case)
    return [*reductions, *(_describe_regression(old, case) for case in worst_cases.values())]


def _get_sensor_name(home: Home, name: str) -> str:
    return home.sensors[name].name or format_title(name)


def _describe_removals(old: Home, new: Home) -> Iterator[str]:
    if old.name != new.name:
        yield "The home is renamed, so its topics change, and its state and history start afresh."
    for name, alert in old.alerts.items():
        if name not in new.alerts:
            yield f"The {format_title(name).lower()} alert is removed."
        elif alert.severity == "critical" and new.alerts[name].severity != "critical":
            yield f"The {format_title(name).lower()} alert is no longer critical."
    for name, sensor in old.sensors.items():
        if name not in new.sensors:
            yield f"{_get_sensor_name(old, name)} is no longer watched."
        elif any(getattr(sensor, key) != getattr(new.sensors[name], key) for key in _READING_KEYS):
            yield f"{_get_sensor_name(old, name)} is read differently. Check it with a walk test."
    for name, recipient in old.recipients.items():
        label, changed = recipient.name or format_title(name), new.recipients.get(name)
        if not changed:
            yield f"{label} is no longer told of anything."
        elif lost := [a for a in old.alerts if recipient.receives(a) and not changed.receives(a)]:
            yield f"{label} is no longer told of {format_list(map(format_title, lost)).lower()}."
        elif changed.after > recipient.after:
            yield f"{label} is told only after {format_duration_in_words(changed.after)}."
    for name, action in old.actions.items():
        kept = new.actions.get(name)
        if not kept or kept.after > action.after or set(action.alerts) - set(kept.alerts):
            yield f"The action {action.name or format_title(name)} runs later, or not at all."
    if old.panel:
        panel, new_panel = old.context[old.panel], new.context.get(new.panel or "")
        if not new_panel or (panel.topic, panel.field) != (new_panel.topic, new_panel.field):
            yield "The alarm panel is removed or read differently."
        elif panel.code_hash and not new_panel.code_hash:
            yield "Disarming no longer needs a code."
        elif new_panel.exit_delay > panel.exit_delay:
            yield "The exit delay is longer."


def _describe_regression(home: Home, case: LatencyRegression) -> str:
    sensors = format_list(_get_sensor_name(home, name) for name in case.readings)
    alert = format_title(case.alert).lower()
    if case.after is None:
        return f"{sensors} would no longer raise the {alert} alert in some modes."
    before = format_duration_in_words(case.before) if case.before else "no time"
    after = format_duration_in_words(case.after)
    return f"{sensors} could take {after} to raise the {alert} alert, instead of {before}."


def compare_incidents(
    old: Home, new: Home, messages: Iterable[Message], now: float
) -> HistoryDifference:
    """Replay `messages` through both homes, and compare the last PREVIEW_SECONDS."""
    since = now - PREVIEW_SECONDS
    drivers: list[ReplayDriver] = []
    openings: tuple[dict[str, Opening], dict[str, Opening]] = {}, {}
    for message in messages:
        if message.time < since - WARM_UP_SECONDS:
            continue
        drivers = drivers or [
            ReplayDriver(Engine(home, message.time), message.time) for home in (old, new)
        ]
        for driver, found in zip(drivers, openings, strict=True):
            _collect_openings(driver.feed(message), found)
            driver.engine.take_events()
    for driver, found in zip(drivers, openings, strict=False):
        _collect_openings(driver.iterate_until(now), found)
    before, after = ([o for o in found.values() if o.time >= since] for found in openings)
    difference = HistoryDifference(0, [], after, [])
    for opening in before:
        candidates = (other for other in after if other.alert == opening.alert)
        match = min(candidates, key=lambda other: abs(other.time - opening.time), default=None)
        if not match or abs(match.time - opening.time) > MAX_MATCH_SECONDS:
            difference.lost.append(opening)
            continue
        after.remove(match)
        if abs(match.time - opening.time) < 1:
            difference.unchanged_count += 1
        else:
            difference.shifted.append((opening, match.time - opening.time))
    return difference


def _collect_openings(events: Iterable[TimedEvent], openings: dict[str, Opening]) -> None:
    for time, event in events:
        if isinstance(event, AlertRaised) and event.payload["reason"] != "drill":
            opening = Opening(time, event.name, event.payload["title"])
            openings.setdefault(event.payload["incident"], opening)
