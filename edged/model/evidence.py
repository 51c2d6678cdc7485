"""Everything that is known about one component at one instant, as an immutable value."""

from collections.abc import Mapping, Sequence
from math import inf
from types import MappingProxyType
from typing import Any, NamedTuple

from edged.model.component import ComponentModel

QUIET, ALARM = 0, 1

_EMPTY: Mapping[str, Any] = MappingProxyType({})


class Observation(NamedTuple):
    """One sensor's state. With the default times, the evidence is time-independent."""

    state: int = ALARM
    # Seconds for which the alarm has sounded, which discounts explanations that have `lasts`.
    sounded: float = 0.0
    # Seconds since the alarm began, which the other sensors have had to respond.
    age: float = inf


class Evidence(NamedTuple):
    """A noisy-OR sensor that is in neither `observations` nor `unknown` is quiet.

    The cost of a query therefore follows the number of alarms, not the size of the home. A sensor
    with a table is evidence only if it is in `observations`. `observations` overrides `unknown`.
    Results derived from `unknown` are cached, so reuse the same set where it has not changed.
    """

    observations: Mapping[str, Observation] = _EMPTY
    unknown: frozenset[str] = frozenset()
    # Which of each cause's priors applies. The default is row 0, the plain prior.
    prior_rows: Mapping[str, int] = _EMPTY
    # Causes whose state is given, by state index.
    assumed: Mapping[str, int] = _EMPTY
    # The log joint distribution of the tracked causes at the previous step. None is the start.
    previous: Sequence[float] | None = None

    def remove_times(self) -> "Evidence":
        """Return the time-independent form: alarms have no duration, and silence counts in full."""
        observations = {
            name: entry if entry.age == inf and not entry.sounded else Observation(entry.state)
            for name, entry in self.observations.items()
        }
        return Evidence(observations, *self[1:])


def select_prior_rows(model: ComponentModel, context: Mapping[str, str | None]) -> dict[str, int]:
    """Return `Evidence.prior_rows` for context values that have always held."""
    causes = model.causes.values()
    return {cause.name: cause.select_prior_row(context) for cause in causes if cause.spec.when}
