"""Recommends a threshold for a budget of false alerts."""

import re
from dataclasses import dataclass

from edged.analysis.scoring.metrics import DetectionMetrics
from edged.config.values import DAY, parse_duration, parse_number
from edged.errors import InputError

_COUNTS = {"one": 1, "once": 1, "two": 2, "twice": 2, "three": 3, "four": 4, "five": 5, "ten": 10}
_BUDGET = re.compile(r"([\w.]+?)(?: times)?(?: *(?:/| per | an? | every | in ) *)(.+)")


@dataclass(frozen=True)
class ThresholdRecommendation:
    threshold: float | None
    caught: int | None
    text: str


def parse_budget(text: str) -> float:
    """Convert `one a month`, `2/week` or `1 every 10d` to false alerts per day."""
    try:
        if match := _BUDGET.fullmatch(text.strip().casefold()[:100]):
            count = _COUNTS.get(match[1]) or parse_number(match[1])
            period = parse_duration(match[2] if match[2][0].isdigit() else f"1 {match[2]}")
            if period > 0:
                return count * DAY / period
    except InputError:
        pass
    raise InputError(f"'{text[:40]}' is not a budget; write it like 'one a month' or 2/week")


def recommend_threshold(
    metrics: DetectionMetrics, false_alerts_a_day: float, current_threshold: float
) -> ThresholdRecommendation:
    """Recommend a value below `current_threshold` only if it catches more episodes."""
    point = metrics.find_point_within_budget(false_alerts_a_day)
    if point is None:
        return ThresholdRecommendation(None, None, "no threshold keeps to it on this history.")
    text = f"threshold: {point.threshold:.12g}"
    current_point = metrics.get_operating_point(current_threshold)
    if current_threshold >= point.threshold and current_point.caught == point.caught:
        point, text = current_point, f"keep threshold: {current_threshold:.12g}"
    if episodes := len(metrics.episodes):
        text += f", which catches {point.caught} of {episodes}."
        if current_point.caught > point.caught:
            text += f" Yours catches {current_point.caught}: "
            text += "meeting this budget would LOSE real events."
    else:
        text += ". With no real episode here, use `edged check` to see what it would miss."
    if false_alerts_a_day * metrics.days < 1:
        text += f" {metrics.days:.3g} days are too few to be sure of so small a budget."
    return ThresholdRecommendation(point.threshold, point.caught, text)
