"""Formats check results as tables of text, for both the terminal and the HTML report."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from edged.analysis.check.contexts import Context, describe_context
from edged.analysis.check.results import (
    AlertCheckResult,
    CheckResult,
    ContextCheckResult,
    CoverageCase,
    ModeCoverage,
    ScenarioResult,
)
from edged.config.values import format_duration, format_probability
from edged.engine.wording import format_list
from edged.model.posteriors import reaches_threshold

MAX_LISTED_NAME_COUNT = 3
MAX_LISTED_SET_COUNT = 10

METHOD_NOTE = (
    "In the tables, sensors go off together and keep one value, and the others stay quiet. Their "
    "yearly figures take the home's own numbers as true and the context as holding all year: each "
    "window is a fresh draw, and a pattern of alarms counts if it lasts until the alert opens."
)

COVERAGE_NOTE = (
    "Times count from the first alarm, with the other sensors quiet and nobody disarming. Of two "
    "sensors, the second starts 5s later, and three trips are 30s apart. False alerts are what the "
    "home's own numbers predict if that mode held all year."
)

Rows = tuple[tuple[str, ...], ...]


class Table(NamedTuple):
    header: Sequence[str]
    rows: list[list[str]]
    note: str = ""


def format_rule(alert: AlertCheckResult) -> str:
    text = f"opens at {format_probability(alert.threshold)}"
    if alert.condition:
        text = f"opens when {alert.condition}"
    if alert.confirm:
        text += f" held for {format_duration(alert.confirm)}"
    if alert.sounding_backstop is not None:
        text += f", backstop {format_duration(alert.sounding_backstop)}"
    elif alert.backstop is not None:
        text += ", or by a backstop rule"
    return text


def format_mode(mode: ModeCoverage) -> tuple[str, str, str]:
    """Return a heading, what alerts and how soon, and what never alerts."""
    heading = (
        mode.mode[0].upper() + mode.mode[1:] if " is " not in mode.mode else f"When {mode.mode}"
    )
    if not mode.cases:
        return f"{heading}: off", "", ""
    if mode.false_alerts_a_year is not None:
        heading += f" (false alerts: {_format_rate(mode.false_alerts_a_year)})"
    descriptions_by_delay: dict[str, list[str]] = {}
    for case in mode.cases:
        descriptions_by_delay.setdefault(_format_delay(case), []).append(case.description)
    never = ", nor on ".join(descriptions_by_delay.pop("never", []))
    alerting = (
        f"{_join_alternatives(descriptions)}: {delay}"
        for delay, descriptions in descriptions_by_delay.items()
    )
    return heading, "; ".join(alerting), never


def format_unguarded(result: CheckResult) -> str:
    return f"Not guarded: {format_list(result.unguarded)}." if result.unguarded else ""


def _format_delay(case: CoverageCase) -> str:
    if case.after is None or case.soonest is None:
        return "never"
    if not case.after:
        return "at once"
    latest = format_duration(case.after)
    return latest if case.soonest == case.after else f"{format_duration(case.soonest)} to {latest}"


def _join_alternatives(descriptions: Sequence[str]) -> str:
    """Join as in "any door, window or camera"."""
    items = [descriptions[0]] + [
        text.removeprefix("any ") if previous.startswith("any ") else text
        for previous, text in pairwise(descriptions)
    ]
    last_separator = ", or " if any(" and " in text for text in items) else " or "
    return last_separator.join(filter(None, (", ".join(items[:-1]), items[-1])))


def format_readings(scenario: ScenarioResult) -> str:
    return " + ".join(
        name if state == "alarm" else f"{name}={state}" for name, state in scenario.readings.items()
    )


def format_context(context: Context) -> str:
    return describe_context(context) or "otherwise"


def build_tables(alert: AlertCheckResult) -> list[Table]:
    """Return the non-empty tables, without the context column if no context affects `alert`."""
    if not alert.contexts:
        return []
    tables = [_build_singles_table(alert), _build_sets_table(alert)]
    if all(mode.false_alerts_a_year is None for mode in alert.coverage if mode.cases):
        tables.append(_build_rates_table(alert))
    tables = [table for table in tables if table.rows or table.note]
    if any(result.context for result in alert.contexts):
        return tables
    return [_remove_context_column(table) for table in tables]


def _remove_context_column(table: Table) -> Table:
    column = table.header.index("context")
    header, *rows = ([*row[:column], *row[column + 1 :]] for row in (table.header, *table.rows))
    return Table(header, rows, table.note)


def _group_by_readings(scenarios: Iterable[ScenarioResult]) -> dict[str, list[ScenarioResult]]:
    groups: dict[str, list[ScenarioResult]] = {}
    for scenario in scenarios:
        groups.setdefault(format_readings(scenario), []).append(scenario)
    return groups


def _label_rows(label: str, rows: Rows) -> list[list[str]]:
    return [["" if index else label, *row] for index, row in enumerate(rows)]


def _build_singles_table(alert: AlertCheckResult) -> Table:
    # Sensors with identical results, such as those in a large home's rooms, share their rows.
    names_by_rows: dict[Rows, list[str]] = {}
    for name, scenarios in _group_by_readings(alert.alone).items():
        # The contexts in which the event cannot occur are left out, if there are others.
        possible = [case for case in scenarios if case.highest or case.after is not None]
        context_rows = _build_context_rows(possible or scenarios, alert.threshold, len(scenarios))
        names_by_rows.setdefault(context_rows, []).append(name)
    rows = []
    for context_rows, names in names_by_rows.items():
        rows += _label_rows(_format_names(names), context_rows)
    return Table(("alone", "context", "at first", "alerts"), rows)


def _build_sets_table(alert: AlertCheckResult) -> Table:
    sets = _group_by_readings(scenario for result in alert.contexts for scenario in result.together)
    rows = []
    for label, scenarios in list(sets.items())[:MAX_LISTED_SET_COUNT]:
        context_rows = _build_context_rows(scenarios, alert.threshold, len(alert.contexts))
        rows += _label_rows(label, context_rows)
    if (omitted_count := len(sets) - MAX_LISTED_SET_COUNT) > 0:
        rows.append([f"and {omitted_count} more", "", "", ""])
    for result in alert.contexts:
        if result.ceiling and len(_group_by_readings(alert.alone)) > 1:
            outcome = f"never by threshold (at most {format_probability(result.ceiling)})"
            rows.append(["any set", format_context(result.context), "", outcome])
    note = ""
    if not all(result.all_sets_tried for result in alert.contexts):
        note = "There are too many sets to try them all, so others may alert too."
    return Table(("together", "context", "at first", "alerts"), rows, note)


def _build_rates_table(alert: AlertCheckResult) -> Table:
    results = sorted(alert.contexts, key=lambda result: not result.context)
    rows = [row for result in results if (row := _build_rate_row(result))]
    notes = []
    if not rows:
        notes.append(
            "No yearly figures, as it rests on a tracked cause; `edged score` measures it."
        )
    if alert.memory_left_out:
        notes.append(f"Yearly figures leave out the memory of {', '.join(alert.memory_left_out)}.")
    if any(result.sampled for result in results):
        notes.append("Figures with ~ are sampled.")
    if not alert.all_contexts_tried:
        notes.append(f"Sets and yearly figures cover {len(results)} of many contexts.")
    return Table(("context", "false alerts", "real events", "caught"), rows, " ".join(notes))


def _build_rate_row(result: ContextCheckResult) -> list[str] | None:
    if result.false_alerts_a_year is None or result.events_a_year is None:
        return None
    prefix = "~" if result.sampled else ""
    return [
        format_context(result.context),
        (prefix if result.false_alerts_a_year else "") + _format_rate(result.false_alerts_a_year),
        _format_rate(result.events_a_year),
        "" if result.caught is None else prefix + format_probability(result.caught),
    ]


def _format_rate(count_per_year: float) -> str:
    if count_per_year < 1e-6:
        return "under 1 in a million years" if count_per_year else "none"
    if count_per_year < 0.5:
        return f"1 in {_format_two_digits(1 / count_per_year)} years"
    return f"{_format_two_digits(count_per_year)} a year"


def _format_two_digits(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.10g}"


def _format_outcome(scenario: ScenarioResult, threshold: float) -> str:
    if scenario.after is None:
        if reaches_threshold(scenario.highest, threshold):
            return "never (falls back too soon)"
        highest = format_probability(scenario.highest)
        is_constant = highest == format_probability(scenario.posterior)
        return "never" if is_constant else f"never (at most {highest})"
    text = f"after {format_duration(scenario.after)}" if scenario.after else "at once"
    return f"{text} (backstop)" if scenario.reason == "backstop" else text


def _build_context_rows(
    scenarios: Sequence[ScenarioResult], threshold: float, context_count: int
) -> Rows:
    """Return one row per scenario, or a single row if all `context_count` contexts agree."""
    rows = tuple(
        (
            format_context(scenario.context),
            format_probability(scenario.posterior),
            _format_outcome(scenario, threshold),
        )
        for scenario in sorted(scenarios, key=lambda scenario: not scenario.context)
    )
    if len(rows) == context_count > 1 and len({row[1:] for row in rows}) == 1:
        return (("any", *rows[0][1:]),)
    return rows


def _format_names(names: Sequence[str]) -> str:
    if len(names) > MAX_LISTED_NAME_COUNT:
        return f"{names[0]} or {len(names) - 1} like it"
    return " or ".join(names)
