"""edged explain: show posteriors and their reasons, for hypothetical readings or a history."""

import argparse
import math

from pydantic_core import to_json

from edged.analysis.explain import AlertExplanation, Explanation, believed_at, what_if
from edged.analysis.history import read_history
from edged.analysis.simulation import find_first_alerts
from edged.cli.json_results import serialize_explanation
from edged.cli.text_table import format_table
from edged.config.load import load_home
from edged.config.schema import Home
from edged.config.values import HOUR, format_duration, format_probability
from edged.errors import InputError
from edged.model.component import matches_conditions
from edged.model.posteriors import CausePosterior

LOOKAHEAD_SECONDS = HOUR


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("home", metavar="HOME", help="a home file")
    parser.add_argument(
        "given",
        nargs="*",
        metavar="NAME=VALUE",
        help="a sensor (alarm, clear, a state or a number), a context or a cause",
    )
    parser.add_argument("--after", metavar="90s", help="once the alarms have sounded this long")
    parser.add_argument("--history", metavar="FILE", help="explain a recorded history instead")
    parser.add_argument("--at", metavar="TIME", help="when, in ISO 8601 (default: its end)")
    parser.add_argument("--ahead", metavar="30min", help="forecast the tracked causes")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    home = load_home(args.home)
    after, ahead = args.after, args.ahead
    given = _parse_assignments(args.given)
    if args.history:
        if given or args.after:
            raise InputError("--history takes neither NAME=VALUE nor --after; use --at for a time")
        from edged.cli.history_options import track_message_progress

        with track_message_progress(read_history(args.history, home), "Replaying") as messages:
            explanation = believed_at(home, messages, args.at, ahead)
    elif args.at:
        raise InputError("--at needs --history; for a what-if, use --after")
    else:
        explanation = what_if(home, given, after, ahead)
    if args.json:
        print(to_json(serialize_explanation(explanation), indent=2, inf_nan_mode="null").decode())
        return 0
    if ahead:
        print(f"Forecast for {ahead} later, with no further readings.\n")
    is_time_independent = given and after is None and ahead is None
    _print_explanation(
        home,
        explanation,
        find_first_alerts(home, given, LOOKAHEAD_SECONDS) if is_time_independent else None,
    )
    return 0


def _parse_assignments(arguments: list[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    for argument in arguments:
        name, _, value = (part.strip() for part in argument.partition("="))
        if not value:
            raise InputError(f"'{argument}' has no value; write NAME=VALUE, as in {name}=alarm")
        if given.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice, as '{given[name]}' and '{value}'; keep one")
    return given


def _print_explanation(
    home: Home, explanation: Explanation, first_alerts: dict[str, tuple[float, str]] | None
) -> None:
    """A preset home has alerts and causes that the owner never wrote, so idle ones are left out."""
    idle = []
    for name, alert in explanation.alerts.items():
        is_alerting = alert["active"] or name in (first_alerts or ())
        has_alarm = any(entry["state"] != "clear" for entry in alert["evidence"])
        if home.preset and not (is_alerting or has_alarm):
            idle.append(name)
            continue
        outcome = "alerts" if alert["active"] else "no alert"
        if first_alerts is not None:
            outcome = _format_first_alert(first_alerts.get(name))
        print(f"{name}: {outcome}")
        print(f"  {alert['why']}")
        if alert["posterior"] != 0 or not home.preset:
            _print_evidence(alert)
        print()
    if idle:
        print(f"No alarm that counts, and no alert: {', '.join(idle)}.\n")
    if first_alerts is not None and (group := home.interconnected):
        alarm_count = sum(explanation.readings[name] == "alarm" for name in group.sensors)
        if alarm_count > 1 and matches_conditions(group.conditions, explanation.context):
            print("Interconnected detectors that start together count as one; see --after 0s.\n")
    rows = [
        (name, _format_posterior(value))
        for name, value in explanation.causes.items()
        if value or not home.preset
    ]
    print("Causes", *format_table(rows, indent="  "), sep="\n")
    if explanation.impossible:
        print(f"  No answer for {', '.join(explanation.impossible)}: the evidence is impossible.")
    for title, values in (("Context", explanation.context), ("Health", explanation.health)):
        if values:
            print(f"{title}: {', '.join(f'{name} is {value}' for name, value in values.items())}")
    print(f"Probability of this evidence: {explanation.evidence_probability:.5g}")


def _format_first_alert(first_alert: tuple[float, str] | None) -> str:
    if first_alert is None:
        return f"no alert, even if this lasts for {format_duration(LOOKAHEAD_SECONDS)}"
    delay, reason = first_alert
    timing = f"if this lasts for {format_duration(delay)}" if delay else "at once"
    return f"alerts {timing} ({reason})"


def _print_evidence(alert: AlertExplanation) -> None:
    if not alert["evidence"]:
        return
    rows = [("sensor", "shows".ljust(8), "Bayes factor", "alone")]
    for entry in alert["evidence"]:
        factor = entry["bayes_factor"]
        factor_text = f"{factor:,.0f}" if 100 <= factor < 1e9 else f"{factor:.3g}"
        if math.isinf(factor):
            factor_text = "infinite"
        rows.append(
            (entry["sensor"], entry["state"], factor_text, format_probability(entry["alone"]))
        )
    print(*format_table(rows, right_aligned=[2], indent="  "), sep="\n")
    print(f"  Prior: {format_probability(alert['prior'])}")


def _format_posterior(posterior: CausePosterior) -> str:
    if isinstance(posterior, dict):
        return ", ".join(
            f"{state} {format_probability(value)}" for state, value in posterior.items()
        )
    return format_probability(posterior)
