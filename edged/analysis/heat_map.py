"""An alert's posterior on one sensor alone, over a grid of priors and sensor reliabilities."""

from math import floor, log10
from typing import NamedTuple

import numpy as np

from edged.analysis.check.alert_evaluator import build_evaluators
from edged.analysis.check.contexts import Context
from edged.analysis.check.results import ScenarioResult
from edged.analysis.report.curves import build_curve
from edged.config.schema import Home

RELIABILITIES = [index / 10 for index in range(1, 11)]
DECADE_COUNT = 6
DECADES_BELOW_PRIOR = 1


class HeatMap(NamedTuple):
    priors: list[float]  # of each row, descending, two to a decade
    reliabilities: list[float]  # of each column
    posteriors: list[list[float]]
    nearest_cell: tuple[int, int]  # the row and column nearest to the home's own numbers
    prior: float
    reliability: float
    posterior: float


def compute_heat_map(home: Home, alert: str, sensor: str, context: Context) -> HeatMap | None:
    """Return None if the event cannot occur in `context`, or cannot set off `sensor`."""
    evaluator = next(e for e in build_evaluators(home) if e.alert.name == alert)
    signals = evaluator.list_signals(s for s in evaluator.alert_sensors if s.name == sensor)
    if not (signal := next(iter(signals), None)):
        return None
    model, state = signal
    posterior = evaluator.compute_posterior(context, {model: state}, 0.0).probability
    readings = {sensor: model.get_state_name(state)}
    scenario = ScenarioResult(alert, readings, context, None, None, posterior, posterior)
    curve = build_curve(evaluator, scenario, np.zeros(1), False)
    if not (curve.prior > 0 and curve.reliability > 0):
        return None
    lowest = floor(log10(curve.prior)) - DECADES_BELOW_PRIOR
    exponents = np.arange(min(0, lowest + DECADE_COUNT), lowest - 0.1, -0.5)
    priors = 10.0**exponents
    nearest_cell = (
        int(np.abs(exponents - log10(curve.prior)).argmin()),
        int(np.abs(np.array(RELIABILITIES) - curve.reliability).argmin()),
    )
    grid = curve.compute_posterior(priors[:, None], RELIABILITIES).tolist()
    return HeatMap(
        priors.tolist(),
        RELIABILITIES,
        grid,
        nearest_cell,
        curve.prior,
        curve.reliability,
        posterior,
    )
