"""Estimates a sensor's table by counting, if every parent is a labelled binary cause."""

from collections.abc import Iterator

import numpy as np

from edged.analysis.intervals import contains_times
from edged.analysis.learning.odds import format_table_row
from edged.analysis.learning.pending_changes import ConfigChange, PendingChanges
from edged.analysis.learning.training_data import TrainingData
from edged.config.network import get_state_index, to_distribution

PRIOR_WEIGHT_WINDOWS = 5.0


def estimate_table_changes(
    training: TrainingData, pending: PendingChanges, sensor: str
) -> Iterator[ConfigChange]:
    home, history = pending.home, training.history
    spec = home.sensors[sensor]
    if not all(training.is_labelled(name) and not home.causes[name].states for name in spec.given):
        return
    if not training.protected_events.isdisjoint(spec.given):
        return  # counting would treat every unlabelled alert as false
    times = np.arange(history.start + home.window / 2, history.end, home.window)
    states = history.recorder.get_evidence(sensor).sample(times)
    present = {
        name: contains_times(training.ground_truth.get_present(name), times) for name in spec.given
    }
    for index, row in enumerate(spec.table):
        matching = states >= 0
        for name, value in zip(spec.given, row.given, strict=True):
            matching &= present[name] == get_state_index(home.causes[name], value)
        original = np.array(to_distribution(row.chance))
        counts = np.bincount(states[matching], minlength=len(original))
        if counts.any():
            probabilities = (counts + PRIOR_WEIGHT_WINDOWS * original) / (
                counts.sum() + PRIOR_WEIGHT_WINDOWS
            )
            parents = pending.get("sensors", sensor, "table", index)[: len(spec.given)]
            after = [*parents, format_table_row(probabilities, bool(spec.states))]
            yield ConfigChange(
                ("sensors", sensor, "table", index), after, f"{counts.sum():,} windows"
            )
