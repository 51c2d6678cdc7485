"""The result of `edged.check`. The attribute names are public API."""

from dataclasses import dataclass
from typing import Literal

from edged.analysis.check.contexts import Context
from edged.analysis.check.model_warnings import ModelWarning


@dataclass(frozen=True)
class ScenarioResult:
    """The outcome if `readings` begin together and persist while the other sensors stay idle."""

    alert: str
    readings: dict[str, str]
    context: Context
    after: float | None  # seconds until the alert opens; None for never
    reason: Literal["threshold", "backstop"] | None
    posterior: float  # at time 0
    highest: float  # the maximum posterior, up to when the threshold opens the alert


@dataclass(frozen=True)
class ContextCheckResult:
    """The behavior of one alert if `context` held all year."""

    context: Context
    together: list[ScenarioResult]  # the minimal sets of two or more sensors
    all_sets_tried: bool
    ceiling: float | None  # the maximum posterior, if the threshold is unreachable
    false_alerts_a_year: float | None
    events_a_year: float | None
    caught: float | None  # the probability that a real event opens the alert
    sampled: bool


CaseKind = Literal["one", "two", "three_trips", "lasting", "one_value", "tamper", "triggered"]


@dataclass(frozen=True)
class CoverageCase:
    """What happens if any of `sensors` behaves as `kind` says, while the others stay idle."""

    kind: CaseKind
    description: str
    sensors: tuple[str, ...]
    # The range of the seconds from the first alarm until the alert opens. None is never.
    soonest: float | None
    after: float | None


@dataclass(frozen=True)
class ModeCoverage:
    """The contexts in which the same cases open an alert."""

    mode: str
    contexts: list[Context]
    cases: list[CoverageCase]  # empty if the alert cannot open
    false_alerts_a_year: (
        float | None
    )  # the highest, if one of `contexts` held all year; preset only


@dataclass(frozen=True)
class AlertCheckResult:
    threshold: float
    confirm: float
    backstop: float | None
    alone: list[ScenarioResult]  # each single sensor, in each context
    contexts: list[ContextCheckResult]
    all_contexts_tried: bool
    memory_left_out: list[str]  # tracked causes that the yearly rates treat as independent
    coverage: list[ModeCoverage]
    # `backstop`, if the alert has a safety or water sensor whose sounding it times.
    sounding_backstop: float | None
    # What opens the alert of a `limit` or `inactivity` sensor, which has no tables or rates.
    condition: str | None = None


@dataclass(frozen=True)
class CheckResult:
    alerts: dict[str, AlertCheckResult]
    warnings: list[ModelWarning]
    errors: list[ModelWarning]  # the safety and water sensors that can open no incident
    unguarded: list[str]  # the intrusion sensors that belong to no alert, such as a pet flap
