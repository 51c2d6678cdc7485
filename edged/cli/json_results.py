"""The schemas of the `--json` output of check, explain and compare.

Every key is written out, so that renaming an attribute cannot change the output.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edged.analysis.check.model_warnings import ModelWarning
    from edged.analysis.check.results import (
        AlertCheckResult,
        CheckResult,
        ContextCheckResult,
        ModeCoverage,
        ScenarioResult,
    )
    from edged.analysis.compare.model_comparison import Comparison
    from edged.analysis.explain import Explanation

JsonObject = dict[str, object]


def serialize_check_result(result: "CheckResult") -> JsonObject:
    return {
        "alerts": {name: _serialize_alert_result(alert) for name, alert in result.alerts.items()},
        "warnings": [_serialize_warning(warning) for warning in result.warnings],
        "unguarded": result.unguarded,
    }


def _serialize_warning(warning: "ModelWarning") -> JsonObject:
    return {
        "kind": warning.kind,
        "message": warning.message,
        "alert": warning.alert,
        "sensor": warning.sensor,
    }


def _serialize_mode(mode: "ModeCoverage") -> JsonObject:
    return {
        "mode": mode.mode,
        "contexts": mode.contexts,
        "false_alerts_a_year": mode.false_alerts_a_year,
        "cases": [
            {
                "kind": case.kind,
                "description": case.description,
                "sensors": case.sensors,
                "soonest": case.soonest,
                "after": case.after,
            }
            for case in mode.cases
        ],
    }


def _serialize_alert_result(alert: "AlertCheckResult") -> JsonObject:
    return {
        "threshold": alert.threshold,
        "confirm": alert.confirm,
        "backstop": alert.backstop,
        "alone": [_serialize_scenario(scenario) for scenario in alert.alone],
        "contexts": [_serialize_context_result(result) for result in alert.contexts],
        "all_contexts_tried": alert.all_contexts_tried,
        "memory_left_out": alert.memory_left_out,
        "coverage": [_serialize_mode(mode) for mode in alert.coverage],
        **({"condition": alert.condition} if alert.condition else {}),
    }


def _serialize_context_result(result: "ContextCheckResult") -> JsonObject:
    return {
        "context": result.context,
        "together": [_serialize_scenario(scenario) for scenario in result.together],
        "all_sets_tried": result.all_sets_tried,
        "ceiling": result.ceiling,
        "false_alerts_a_year": result.false_alerts_a_year,
        "events_a_year": result.events_a_year,
        "caught": result.caught,
        "sampled": result.sampled,
    }


def _serialize_scenario(scenario: "ScenarioResult") -> JsonObject:
    return {
        "alert": scenario.alert,
        "readings": scenario.readings,
        "context": scenario.context,
        "after": scenario.after,
        "reason": scenario.reason,
        "posterior": scenario.posterior,
        "highest": scenario.highest,
    }


def serialize_explanation(explanation: "Explanation") -> JsonObject:
    return {
        "causes": explanation.causes,
        "alerts": explanation.alerts,  # each is a TypedDict, whose keys are string literals
        "readings": explanation.readings,
        "context": explanation.context,
        "health": explanation.health,
        "evidence_probability": explanation.evidence_probability,
        "impossible": explanation.impossible,
    }


def serialize_comparison(comparison: "Comparison", paths: Sequence[str]) -> JsonObject:
    """`paths` are the files of the two homes."""
    is_tie = comparison.strength == "none"
    return {
        "homes": [
            {
                "file": path,
                "log_likelihood": fit.log_likelihood,
                "parameters": fit.parameters,
                "bic": fit.bic,
                "impossible_at": fit.impossible_at,
            }
            for path, fit in zip(paths, comparison.fits, strict=True)
        ],
        "favours": None if is_tie else paths[comparison.log_bayes_factor < 0],
        "bayes_factor": comparison.bayes_factor,
        "log_bayes_factor": comparison.log_bayes_factor,
        "strength": comparison.strength,
        "structure": comparison.structure,
        "slices": comparison.slices,
        "sensors": comparison.sensors,
        "left_out": comparison.left_out,
    }
