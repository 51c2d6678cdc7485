"""Renders the figures and the results of `check` as HTML. All user text is escaped here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from html import escape
from importlib.resources import files

from dateutil.tz import gettz
from matplotlib.axes import Axes

from edged.analysis.check.alert_evaluator import AlertEvaluator, build_evaluators, extract_component
from edged.analysis.check.checker import check
from edged.analysis.check.formatting import (
    COVERAGE_NOTE,
    METHOD_NOTE,
    Table,
    build_tables,
    format_mode,
    format_rule,
    format_unguarded,
)
from edged.analysis.check.results import AlertCheckResult, CheckResult
from edged.analysis.intervals import Intervals
from edged.analysis.report import charts
from edged.analysis.report.curves import build_curves
from edged.analysis.report.network import FILL_COLORS, draw_network
from edged.analysis.report.plot_style import COLORS, apply_style, render_image
from edged.analysis.report.replay_trace import ReplayTrace
from edged.analysis.report.timeline import (
    EPISODE_COLOR,
    NARROW_WIDTH,
    WIDE_WIDTH,
    assign_colors,
    draw_timeline,
    select_lanes,
)
from edged.analysis.scoring.score import AlertScore
from edged.config.network import find_components
from edged.config.schema import Home
from edged.config.values import format_duration
from edged.version import __version__

CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render_report(
    home: Home,
    trace: ReplayTrace | None = None,
    scores: Sequence[AlertScore] = (),
    on_alert: Callable[[str], None] = lambda name: None,
) -> str:
    """`on_alert` is called with the name of each alert, before its figures are drawn."""
    with apply_style():
        body = "\n".join(
            _render_body(home, trace, {score.alert: score for score in scores}, on_alert)
        )
    style = (files(__package__) / "style.css").read_text(encoding="utf-8")
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{CONTENT_SECURITY_POLICY}">\n'
        f"<title>{escape(home.name)}: edged report</title>\n"
        f"<style>\n{style}</style>\n{body}\n</html>\n"
    )


def _render_body(
    home: Home,
    trace: ReplayTrace | None,
    scores: Mapping[str, AlertScore],
    on_alert: Callable[[str], None],
) -> Iterator[str]:
    result = check(home)
    yield f"<h1>{escape(home.name)}</h1>"
    links = (f'<a href="#alert-{name}">{name}</a>' for name in map(escape, home.alerts))
    yield f"<nav>{' '.join(links)}</nav>"
    for error in result.errors:
        yield f'<p class="warning"><b>Error:</b> {escape(error.message)}</p>'
    for warning in result.warnings:
        yield f'<p class="warning"><b>Warning:</b> {escape(warning.message)}</p>'
    yield from _render_coverage(result)
    yield from _render_network(home)
    if trace and not home.alerts:
        yield from _render_history(home, trace, [*home.sensors, *home.context])
    for evaluator in build_evaluators(home):
        on_alert(evaluator.alert.name)
        name, alert = escape(evaluator.alert.name), result.alerts[evaluator.alert.name]
        yield f'<h2 id="alert-{name}">{name} <small>{format_rule(alert)}</small></h2>'
        yield from _render_model(evaluator, alert)
        tables = "".join(map(_render_table, build_tables(alert)))
        yield f'<div class="tables">{tables}</div>'
        score = scores.get(evaluator.alert.name)
        if trace:
            sensors = evaluator.sensors if evaluator.is_small else evaluator.alert_sensors
            names = [*(sensor.name for sensor in sensors), *evaluator.model.context_names]
            episodes = score.metrics.episodes if score else None
            yield from _render_history(home, trace, names, evaluator.alert.name, episodes)
        if score:
            yield from _render_score(score)
    yield (
        f"<footer><p>{METHOD_NOTE}</p><p>Made by edged {__version__}, which supplements certified "
        "alarms and never replaces or hushes one.</p></footer>"
    )


def _render_coverage(result: CheckResult) -> Iterator[str]:
    if not (alerts := {name: alert for name, alert in result.alerts.items() if alert.coverage}):
        return
    yield "<h2>What alerts</h2>"
    for name, alert in alerts.items():
        yield f"<h3>{escape(name)}</h3>"
        for heading, alerting, never in map(format_mode, alert.coverage):
            yield f'<p class="mode"><b>{escape(heading)}.</b>'
            yield alerting and f"Alerts on {escape(alerting)}."
            yield never and f"<mark>Never on {escape(never)}.</mark>"
            yield "</p>"
    yield _render_note(f"{format_unguarded(result)} {COVERAGE_NOTE}")


def _render_network(home: Home) -> Iterator[str]:
    yield "<h2>Network</h2>"
    names = {"event": "cause with an alert", "cause": "other cause"}
    yield _render_legend({names.get(role, role): fill for role, fill in FILL_COLORS.items()})
    events = {cause for alert in home.alerts for cause, _ in home.get_event_terms(alert)}
    yield '<div class="parts">'
    for component in find_components(home):
        image_html = render_image(
            draw_network(extract_component(home, component), events),
            f"Network of {component.causes[0]}",
        )
        yield f'<div class="scroll">{image_html}</div>'
    yield "</div>"
    yield _render_note("A thicker arrow is a higher chance of detection. ↻ marks a tracked cause.")


def _render_model(evaluator: AlertEvaluator, alert: AlertCheckResult) -> Iterator[str]:
    if not (curves := build_curves(evaluator, alert)):
        return
    yield _render_note("The posterior on one sensor alone. The dashed line is the threshold.")
    yield _render_legend({curve.label: color for curve, color in zip(curves, COLORS, strict=False)})
    yield '<div class="grid">'
    backstop = "" if alert.sounding_backstop is None else " The dotted line is the backstop."
    yield _render_figure(
        charts.plot_against_time(curves, alert),
        "Against time sounding",
        f"A triangle is where the alert opens.{backstop}",
    )
    yield _render_figure(
        charts.plot_against_prior(curves, alert.threshold),
        "Against the prior",
        "At the first instant. Dots are the home's own numbers.",
    )
    yield _render_figure(
        charts.plot_against_reliability(curves, alert.threshold),
        "Against reliability",
        "The chance that the event sets the sensor off, with its false alarms unchanged.",
    )
    yield _render_figure(
        charts.plot_heat_map(curves[0], alert.threshold),
        "Against both",
        f"Colour is the posterior for {curves[0].label}.",
    )
    yield "</div>"


def _render_history(
    home: Home,
    trace: ReplayTrace,
    names: Sequence[str],
    alert: str | None = None,
    episodes: Intervals | None = None,
) -> Iterator[str]:
    yield "<h3>History</h3>"
    lanes, zone = select_lanes(trace, names), gettz(home.timezone)
    colors = assign_colors(trace, lanes)
    yield _render_legend(
        colors if episodes is None else colors | {"labelled as real": EPISODE_COLOR}
    )
    rule = (alert, home.alerts[alert].threshold) if alert else None
    wide, narrow = (
        draw_timeline(width, trace, lanes, zone, rule, episodes)
        for width in (WIDE_WIDTH, NARROW_WIDTH)
    )
    yield render_image(wide, "Timeline of readings, posterior and alerts", narrow)
    omission_note = ""
    if len(lanes) < len(names):
        omission_note = f" Only the {len(lanes)} busiest of {len(names)} are drawn."
    yield _render_note(
        f"Times are {home.timezone or 'local'}. Triangles are alerts, and a gap is a sensor that "
        f"is offline or unheard.{omission_note}"
    )
    if alert:
        first_alerts, count = trace.first_alerts[alert], len(trace.sent[alert].times)
        rows = [
            [
                _format_local_time(payload["time"], zone),
                payload["reason"],
                payload["title"],
                payload["summary"],
            ]
            for payload in first_alerts
        ]
        note = f"{count:,} alerts in all, with reminders." if count > len(first_alerts) else ""
        yield _render_table(
            Table(("sent", "reason", "title", "summary"), rows, note if rows else "No alert.")
        )


def _format_local_time(time: str, zone: tzinfo | None) -> str:
    return f"{datetime.fromisoformat(time).astimezone(zone):%Y-%m-%d %H:%M:%S}"


def _render_score(score: AlertScore) -> Iterator[str]:
    yield "<h3>Score</h3>"
    metrics, incidents = score.metrics, score.incidents
    current_point, episodes = metrics.get_operating_point(score.threshold), len(metrics.episodes)

    def build_row(
        title: str, caught_count: int, false_count: int, delay: float | None
    ) -> list[str]:
        delay_text = "" if delay is None else format_duration(delay)
        return [
            title,
            f"{caught_count} of {episodes}",
            f"{false_count / metrics.days:.2g}",
            delay_text,
        ]

    rows = [
        build_row(
            "incidents, as written", incidents.caught, incidents.false, incidents.time_to_detect
        ),
        build_row(
            "the threshold alone, in ten-minute blocks",
            current_point.caught,
            current_point.false_alerts,
            current_point.time_to_detect,
        ),
    ]
    yield _render_table(Table(("", "caught", "false alerts a day", "time to detect"), rows))
    if not episodes:
        yield _render_note("No event of this alert is labelled, so there is no trade-off to draw.")
        return
    points = metrics.compute_trade_off()
    yield '<div class="grid">'
    yield _render_figure(
        charts.plot_trade_off(points, current_point, episodes),
        "Trade-off",
        "As the threshold moves, with no confirm or backstop. The red dot is the home's own.",
    )
    yield _render_figure(
        charts.plot_time_to_detect(points, current_point),
        "Time to detect",
        "Over the events caught.",
    )
    yield _render_figure(
        charts.plot_calibration(metrics.compute_calibration()),
        "Calibration",
        "On the dotted line, a posterior of 20% is right a fifth of the time.",
    )
    yield "</div>"


def _render_figure(axes: Axes, title: str, caption: str) -> str:
    caption = f"<figcaption><b>{title}.</b> {escape(caption)}</figcaption>"
    return f"<figure>{caption}{render_image(axes, title)}</figure>"


def _render_legend(colors: Mapping[str, str]) -> str:
    items = (
        f'<span><i style="background:{color}"></i>{escape(name)}</span>'
        for name, color in colors.items()
    )
    return f'<div class="key">{"".join(items)}</div>'


def _render_note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>' if text else ""


def _render_table(table: Table) -> str:
    def render_row(tag: str, cells: Sequence[str]) -> str:
        # A long name may wrap after its underscores, so that a table fits on a phone.
        texts = (escape(cell).replace("_", "_<wbr>").replace("=", "=<wbr>") for cell in cells)
        return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"

    rows = "".join(render_row("td", cells) for cells in table.rows)
    header = render_row("th", table.header)
    table_html = f'<div class="scroll"><table>{header}{rows}</table></div>'
    return f"<div>{table_html if rows else ''}{_render_note(table.note)}</div>"
