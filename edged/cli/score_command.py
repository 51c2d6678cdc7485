"""`edged score` replays a labelled history through one or two homes."""

import argparse
from collections.abc import Iterator, Sequence
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_core import to_json

from edged.cli.history_options import add_history_options, open_history, track_message_progress
from edged.cli.text_table import format_table
from edged.config.load import load_home
from edged.config.values import format_duration, format_probability, normalize_text, parse_duration
from edged.engine.times import parse_time
from edged.errors import InputError

if TYPE_CHECKING:
    from edged.analysis.scoring.metrics import OperatingPoint
    from edged.analysis.scoring.score import AlertScore
    from edged.analysis.scoring.threshold_selection import ThresholdRecommendation


class _Result(NamedTuple):
    file: str
    score: "AlertScore"
    recommendation: "ThresholdRecommendation"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("home", type=Path, metavar="HOME", help="a home file")
    add("other", type=Path, nargs="?", metavar="HOME", help="a second home to compare it with")
    add_history_options(parser)
    add("--since", metavar="TIME", help="score only from this time, such as where learning ended")
    add("--budget", default="one a month", metavar="RATE", help="of false alerts (one a month)")
    add("--deadline", default="5min", metavar="TIME", help="to catch an episode, or never (5min)")
    add("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    from edged.analysis.scoring.score import score_home
    from edged.analysis.scoring.threshold_selection import parse_budget, recommend_threshold

    if args.history and not (args.labels or args.state_dir):
        raise InputError("--history has no labels to score against; add --labels CSV")
    budget, since = parse_budget(args.budget), parse_time(args.since) if args.since else None
    deadline = inf if normalize_text(args.deadline) == "never" else parse_duration(args.deadline)
    homes = [(str(path), load_home(path)) for path in (args.home, args.other) if path]
    results: list[_Result] = []
    homes_json = []
    for file, home in homes:
        messages, labels = open_history(args, home, homes[0][1].name)
        with track_message_progress(messages, f"replaying {file}") as counted:
            scores = score_home(home, counted, labels, since, deadline)
        home_results = [
            _Result(file, score, recommend_threshold(score.metrics, budget, score.threshold))
            for score in scores
        ]
        results += home_results
        if args.json:
            alerts = {result.score.alert: _build_alert_json(result) for result in home_results}
            homes_json.append({"file": file, "alerts": alerts})
    if args.json:
        result_json = {"budget_a_day": budget, "deadline": deadline, "homes": homes_json}
        print(to_json(result_json, inf_nan_mode="null").decode())
        return 0
    for alert in dict.fromkeys(result.score.alert for result in results):
        alert_results = [result for result in results if result.score.alert == alert]
        print("\n".join(_format_alert(alert_results, args.budget)), end="\n\n")
    if deadline != inf:
        print(f"An episode counts as caught only within {format_duration(deadline)} of its start.")
    print("A false block is ten minutes in which the posterior reaches the threshold, more than")
    print("five minutes from any labelled episode.")
    return 0


def _build_alert_json(result: _Result) -> dict[str, Any]:
    """Return one alert's `--json` result. Its keys are a public interface, so each is listed."""
    _, score, recommendation = result
    metrics, incidents = score.metrics, score.incidents
    return {
        "days": metrics.days,
        "episodes": len(metrics.episodes),
        **_build_point_json(metrics.get_operating_point(score.threshold)),
        "incidents": {
            "opened": incidents.opened,
            "caught": incidents.caught,
            "false": incidents.false,
            "unlabelled": incidents.unlabelled,
            "time_to_detect": incidents.time_to_detect,
        },
        "suggested": {
            "threshold": recommendation.threshold,
            "caught": recommendation.caught,
            "text": recommendation.text,
        },
        "trade_off": [_build_point_json(point) for point in metrics.compute_trade_off()],
        "calibration": [
            {
                "low": row.low,
                "high": row.high,
                "hours": row.hours,
                "predicted": row.predicted,
                "observed": row.observed,
            }
            for row in metrics.compute_calibration()
        ],
    }


def _build_point_json(point: "OperatingPoint") -> dict[str, Any]:
    return {
        "threshold": point.threshold,
        "caught": point.caught,
        "false_alerts": point.false_alerts,
        "false_alerts_a_day": point.false_alerts_a_day,
        "time_to_detect": point.time_to_detect,
    }


def _format_alert(results: list[_Result], budget: str) -> Iterator[str]:
    first = results[0].score
    count = len(first.metrics.episodes)
    yield f"{first.alert}: {count} episode{'s' * (count != 1)} in {first.metrics.days:.1f} days"
    table = [("as written", "threshold", "caught", "time to detect", "false incidents", "a day")]
    for file, score, _ in results:
        incidents = score.incidents
        false_count = str(incidents.false)
        if incidents.unlabelled:
            false_count += f" ({incidents.unlabelled} unlabelled)"
        per_day = f"{incidents.false / score.metrics.days:.2f}"
        threshold = format_probability(score.threshold)
        delay = _format_seconds(incidents.time_to_detect)
        table.append((file, threshold, str(incidents.caught), delay, false_count, per_day))
    yield from _format_section(table)
    for file, score, recommendation in results:
        yield from _format_trade_off(file, score)
        yield from _format_calibration(score)
        yield f"  For a budget of {budget}: {recommendation.text}"


def _format_trade_off(file: str, score: "AlertScore") -> list[str]:
    from edged.analysis.scoring.metrics import ROUND_THRESHOLDS

    metrics = score.metrics
    points = [
        metrics.get_operating_point(threshold) for threshold in {score.threshold, *ROUND_THRESHOLDS}
    ]
    if len(metrics.episodes):
        points += [metrics.get_point_at_recall(recall) for recall in (0.8, 0.9)]
    table = [(file, "threshold", "caught", "time to detect", "false blocks", "a day")]
    # Among thresholds with the same counts, keep the highest.
    points.sort(key=lambda point: point.threshold)
    for point in {(point.caught, point.false_alerts): point for point in points}.values():
        threshold = format_probability(point.threshold)
        cells = threshold, str(point.caught), _format_seconds(point.time_to_detect)
        table.append(("", *cells, str(point.false_alerts), f"{point.false_alerts_a_day:.2f}"))
    return _format_section(table)


def _format_calibration(score: "AlertScore") -> list[str]:
    table: list[Sequence[str]] = [("calibration", "time", "it said", "it was real")]
    for row in score.metrics.compute_calibration():
        bounds = f"{row.low:.1%} to {row.high:.1%}".replace(".0%", "%")
        probabilities = map(format_probability, (row.predicted, row.observed))
        table.append((bounds, _format_seconds(row.hours * 3600), *probabilities))
    return _format_section(table)


def _format_seconds(seconds: float | None) -> str:
    return "-" if seconds is None else format_duration(round(seconds))


def _format_section(rows: Sequence[Sequence[str]]) -> list[str]:
    return ["", *format_table(rows, right_aligned=range(1, len(rows[0])), indent="  ")]
