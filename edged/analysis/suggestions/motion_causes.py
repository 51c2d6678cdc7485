"""Discovers the missing cause of false incidents in which only interior sensors tripped.

Alarms that keep to the same sensors and time of day get a cause with those sensors and hours.
Alarms at any time of day are taken for a pet. Unlabelled bursts of the same pattern widen the
hours, but only labelled incidents count toward a suggestion.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil, floor
from typing import Any, NamedTuple

from edged.analysis.learning.emergencies import get_display_name, is_interior
from edged.analysis.learning.pending_changes import ConfigChange
from edged.analysis.suggestions.incidents import AlertHistory, Burst, FalseIncident
from edged.analysis.timeline import UNAVAILABLE
from edged.config.panel_modes import AWAY_MODES
from edged.config.validation_errors import KeyPath
from edged.config.values import DAY, HOUR, MINUTE, ON
from edged.engine.context import QUARTER_HOUR
from edged.engine.wording import format_list

# All of these are guesses. One wrong label, or two, must not be enough for a suggestion.
MIN_INCIDENT_COUNT = 3
# Between the earliest and the latest start, by time of day. Sun reaches one sensor at about the
# same hours. What moves from room to room is told from a pet only by its punctuality.
MAX_STATIONARY_SPREAD_SECONDS, MAX_MOVING_SPREAD_SECONDS = 3 * HOUR, 30 * MINUTE
MIN_SCHEDULED_FRACTION = 0.7  # of the bursts; with fewer, the cause has no schedule
MAX_TIMER_SPREAD_SECONDS = 8 * MINUTE
TIMER_MARGIN_SECONDS, MARGIN_RANGE_SECONDS = 15 * MINUTE, (45 * MINUTE, HOUR)
DAYLIGHT = (6 * HOUR, 20 * HOUR)
CAUSE_PRIOR = 0.3  # per window, as for the preset's pet


class MotionCause(NamedTuple):
    name: str
    title: str
    pattern: str  # completes "5 false alerts in 9 days, ..."
    price: str
    advice: str
    changes: list[ConfigChange]
    incidents: list[FalseIncident]


class MotionCauseFinder:
    """`reserved_names` holds the names of the home's entries, and gains those that are added."""

    def __init__(
        self, history: AlertHistory, incidents: Sequence[FalseIncident], reserved_names: set[str]
    ) -> None:
        self._history, self._home, self._reserved_names = history, history.home, reserved_names
        self._interior = [
            name
            for name, spec in self._home.sensors.items()
            if is_interior(spec) and not spec.detects.keys().isdisjoint(history.alert.event.terms)
        ]
        self.incidents = [entry for entry in incidents if self._is_interior_only(entry.sensors)]
        self._bursts = [burst for burst in history.bursts if self._is_interior_only(burst.sensors)]
        self._bursts += [
            # It ran into the owner's return, so only its start is typical of the cause.
            entry.burst._replace(end=entry.opened_at, sensors=entry.sensors)
            for entry in self.incidents
            if not self._is_interior_only(entry.burst.sensors)
        ]

    def _is_interior_only(self, sensors: Sequence[str]) -> bool:
        return bool(sensors) and set(sensors) <= set(self._interior)

    def generate_causes(self) -> Iterator[MotionCause]:
        if len(self.incidents) < MIN_INCIDENT_COUNT:
            return
        groups = defaultdict(list)
        for burst in self._bursts:
            groups[burst.sensors if len(burst.sensors) == 1 else ()].append(burst)
        schedules = [bursts for group in groups.values() for bursts in self._find_schedules(group)]
        is_scheduled = sum(map(len, schedules)) >= MIN_SCHEDULED_FRACTION * len(self._bursts)
        if not is_scheduled:
            yield self._build_unscheduled_cause()
            return
        for bursts in schedules:
            if len(self._select_incidents(bursts)) >= MIN_INCIDENT_COUNT:
                yield self._build_scheduled_cause(bursts)

    def _select_incidents(self, bursts: Sequence[Burst]) -> list[FalseIncident]:
        starts = {burst.start for burst in bursts}
        return [entry for entry in self.incidents if entry.burst.start in starts]

    def _get_time_of_day(self, burst: Burst) -> float:
        return self._history.training.get_time_of_day(burst.start)

    def _find_schedules(self, bursts: list[Burst]) -> Iterator[list[Burst]]:
        """Yield sets of bursts, on different days, that start at about the same time of day."""
        timed = sorted((self._get_time_of_day(burst), burst) for burst in bursts)
        is_moving = len(bursts[0].sensors) > 1
        spread = MAX_MOVING_SPREAD_SECONDS if is_moving else MAX_STATIONARY_SPREAD_SECONDS
        while timed:
            first = max(
                {time // MINUTE * MINUTE for time, _ in timed},
                key=lambda first: sum((t - first) % DAY <= spread for t, _ in timed),
            )
            timed.sort(key=lambda pair: (pair[0] - first) % DAY)
            members = [burst for t, burst in timed if (t - first) % DAY <= spread]
            # Hours that hold few of the bursts are a slice of a cause with no schedule.
            if len(members) < len(bursts) / 3:
                return
            day_count = len({round((b.start - members[0].start) / DAY) for b in members})
            # Two bursts at similar times are a common coincidence, unless they are punctual.
            span = (timed[len(members) - 1][0] - timed[0][0]) % DAY
            min_day_count = 2 if span <= MAX_TIMER_SPREAD_SECONDS or not is_moving else 3
            if day_count >= max(min_day_count, MIN_SCHEDULED_FRACTION * len(members)):
                yield members
            del timed[: len(members)]

    def _build_scheduled_cause(self, bursts: list[Burst]) -> MotionCause:
        first = self._get_time_of_day(bursts[0])
        starts = [first + (self._get_time_of_day(burst) - first) % DAY for burst in bursts]
        last = max(start + b.end - b.start for start, b in zip(starts, bursts, strict=True))
        spread = max(starts) - first
        # The range of n uniform samples falls short by spread / (n - 1) at each end, on average.
        low, high = MARGIN_RANGE_SECONDS
        margin = min(max(2 * spread / (len(bursts) - 1), low), high)
        has_timer = len(bursts[0].sensors) > 1 or spread <= MAX_TIMER_SPREAD_SECONDS
        margin = TIMER_MARGIN_SECONDS + spread / 2 if has_timer else margin
        start = floor((first - margin) / QUARTER_HOUR) * QUARTER_HOUR
        end = ceil(min(last + margin, first + DAY / 2) / QUARTER_HOUR) * QUARTER_HOUR
        hours = [
            f"{time % DAY // HOUR:02.0f}:{time % HOUR // MINUTE:02.0f}" for time in (start, end)
        ]
        sensors = [name for name in self._interior if any(name in b.sensors for b in bursts)]
        names, period = self._format_names(sensors), f"between {hours[0]} and {hours[1]}"
        if has_timer:
            name, title = "robot_vacuum", "Probably a robot vacuum, or something else on a timer"
            advice = "Alternatively, schedule it for a time when the home is not armed."
        elif DAYLIGHT[0] <= first <= DAYLIGHT[1]:
            name, title = "sun", f"Probably sun on {names}"
            advice = f"Alternatively, shade {names} or turn it away from the window."
        else:
            name, title = "heating", f"Probably heating or headlights near {names}"
            advice = f"Alternatively, turn {names} away from radiators, vents and windows."
        incidents = self._select_incidents(bursts)
        return MotionCause(
            name,
            title,
            f"all at {names} {period}, with no door",
            f"Motion at {names} would no longer count toward an alert {period}",
            advice,
            self._build_changes(name, sensors, incidents, hours),
            incidents,
        )

    def _build_unscheduled_cause(self) -> MotionCause:
        tripped = [n for n in self._interior if any(n in burst.sensors for burst in self._bursts)]
        if len(tripped) == 1 < len(self._interior):
            names = self._format_names(tripped)
            return MotionCause(
                "nuisance",
                f"Probably a pet, a draught or a fault at {names}",
                f"all at {names}, with no door",
                f"Motion at {names} would no longer count toward an alert",
                f"If no pet can reach {names}, move or replace it instead.",
                self._build_changes("nuisance", tripped, self.incidents),
                self.incidents,
            )
        if self._home.preset and not self._home.pets:
            changes = [ConfigChange(("pets",), True, "Probably a pet")]
        else:
            changes = self._build_changes("pet", self._interior, self.incidents)
        pattern, price = "all motion with no door", "Motion alone would no longer alert"
        return MotionCause("pet", "Probably a pet", pattern, price, "", changes, self.incidents)

    def _format_names(self, sensors: Sequence[str]) -> str:
        return format_list(get_display_name(self._home, name) for name in sensors)

    def _build_changes(
        self,
        name: str,
        sensors: Sequence[str],
        incidents: Sequence[FalseIncident],
        hours: list[str] | None = None,
    ) -> list[ConfigChange]:
        """The cause trips each sensor as readily as the event does, like the preset's causes."""
        cause, conditions = self._reserve_name(name), self._get_shared_conditions(incidents)
        values: dict[KeyPath, Any] = {}
        if hours:
            context = self._reserve_name(f"{cause}_hours")
            values["context", context], conditions[context] = {"between": hours}, ON
        when = [{"if": conditions, "prior": CAUSE_PRIOR}]
        rate = {"prior": 0, "when": when} if conditions else {"prior": CAUSE_PRIOR}
        values["causes", cause] = rate | {"skips_backstop": True}
        for sensor in sensors:
            detects = self._home.sensors[sensor].detects
            terms = self._history.alert.event.terms
            values["sensors", sensor, "detects", cause] = max(detects.get(n, 0.0) for n in terms)
        basis = f"{len(incidents)} incidents labelled false"
        return [ConfigChange(path, value, basis) for path, value in values.items()]

    def _get_shared_conditions(self, incidents: Sequence[FalseIncident]) -> dict[str, Any]:
        """Restrict the cause to the modes in which the incidents occurred."""
        home, recorded, conditions = self._home, self._history.training.values, {}
        causes = (home.causes[cause] for n in self._interior for cause in home.sensors[n].detects)
        for name in dict.fromkeys(
            n for cause in causes for when in cause.when for n in when.conditions
        ):
            values = {recorded.get_value(name, entry.burst.start) for entry in incidents}
            if name == home.panel and not values.isdisjoint(AWAY_MODES):
                values.update(AWAY_MODES)
            if not (home.context[name].between or UNAVAILABLE in values):
                conditions[name] = sorted(values)
        return conditions

    def _reserve_name(self, base: str) -> str:
        name, number = base, 1
        while name in self._reserved_names:
            name = f"{base}_{(number := number + 1)}"
        self._reserved_names.add(name)
        return name
