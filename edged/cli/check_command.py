"""edged check: validate homes, and show what would alert and when."""

import argparse
import json
import sys
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edged.analysis.check.checker import check, compute_model_key
from edged.analysis.check.formatting import (
    COVERAGE_NOTE,
    METHOD_NOTE,
    Table,
    build_tables,
    format_mode,
    format_rule,
    format_unguarded,
)
from edged.analysis.check.model_warnings import ModelWarning
from edged.analysis.check.results import CheckResult
from edged.cli.check_recipients import check_recipients
from edged.cli.json_results import JsonObject, serialize_check_result
from edged.cli.text_table import format_table
from edged.config.legacy import format_upgrade_advice, is_legacy_generated
from edged.config.load import find_home_paths, load_home
from edged.config.schema import Home
from edged.config.validation_errors import HomeError, ValidationIssue
from edged.errors import InputError

LINE_WIDTH = 100
MAX_DETAILED_HOME_COUNT = 3


class Outcome(NamedTuple):
    path: Path
    home: Home | None = None
    result: CheckResult | None = None
    error: HomeError | None = None
    responses: Sequence[str] = ()  # sentences on whom each alert reaches

    @property
    def warnings(self) -> list[ModelWarning]:
        return self.result.warnings if self.result else []


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "homes", nargs="+", metavar="HOME", help="a home file, or a directory of them"
    )
    parser.add_argument(
        "--validate-only", action="store_true", help="report errors, and skip the analysis"
    )
    parser.add_argument(
        "--strict", action="store_true", help="exit with status 1 if there is a warning"
    )
    parser.add_argument(
        "--tables", action="store_true", help="show posteriors for a preset home or for many homes"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    outcomes = list(_check_homes(args))
    if args.json:
        print(json.dumps({"homes": list(map(_serialize_outcome, outcomes))}, indent=2))
    else:
        ranked = sorted(outcomes, key=lambda outcome: (not outcome.error, not outcome.warnings))
        result_count = sum(outcome.result is not None for outcome in outcomes)
        if result_count > MAX_DETAILED_HOME_COUNT and not args.tables:
            _print_overview(ranked)
        else:
            _print_details(ranked)
    # Errors are printed last, so that the output of valid homes does not scroll them away.
    sys.stdout.flush()
    errors = [outcome.error for outcome in outcomes if outcome.error]
    for error in errors:
        print(error, file=sys.stderr)
    if errors:
        return 2
    return int(args.strict and any(outcome.warnings for outcome in outcomes))


def _check_homes(args: argparse.Namespace) -> Iterator[Outcome]:
    """Homes with equal models are analysed once."""
    results: dict[str, CheckResult] = {}
    homes = list(_load_homes(args.homes))
    valid_count = sum(isinstance(home, Home) for _, home in homes)
    for path, home in homes:
        if isinstance(home, HomeError):
            yield Outcome(path, error=home)
        elif args.validate_only:
            issues = check_recipients(home, path).issues
            yield Outcome(path, home, error=HomeError(str(path), issues) if issues else None)
        else:
            if (model_key := compute_model_key(home)) not in results:
                is_brief = home.preset or valid_count > MAX_DETAILED_HOME_COUNT
                results[model_key] = check(home, tables=args.tables or args.json or not is_brief)
            result = results[model_key]
            if is_legacy_generated(home):
                advice = ModelWarning("outdated", format_upgrade_advice(path))
                result = replace(result, warnings=[advice, *result.warnings])
            responses, warnings, issues = check_recipients(home, path)
            result = replace(result, warnings=[*result.warnings, *warnings])
            issues += [
                ValidationIssue(("sensors", error.sensor or ""), error.message)
                for error in result.errors
            ]
            error = HomeError(str(path), issues) if issues else None
            yield Outcome(path, home, result, error, responses)


def _serialize_outcome(outcome: Outcome) -> JsonObject:
    entry: JsonObject = {"file": str(outcome.path), "ok": not outcome.error}
    if outcome.home:
        entry["home"] = outcome.home.name
    if outcome.error:
        entry["problems"] = [
            {"line": issue.line, "key": issue.key, "message": issue.message}
            | ({"template": issue.source} if issue.source not in (None, str(outcome.path)) else {})
            for issue in outcome.error.problems
        ]
    return entry | (serialize_check_result(outcome.result) if outcome.result else {})


def _load_homes(arguments: list[str]) -> Iterator[tuple[Path, Home | HomeError]]:
    for argument in dict.fromkeys(map(Path, arguments)):
        try:
            paths = find_home_paths([argument])
        except InputError as error:
            message = str(error).removeprefix(f"{argument}: ")
            yield argument, HomeError(str(argument), [ValidationIssue((), message)])
            continue
        # Names must be unique only within a directory: two file arguments may be one home.
        paths_by_name: dict[str, Path] = {}
        for path in paths:
            try:
                home = load_home(path)
                if (first_path := paths_by_name.setdefault(home.name, path)) != path:
                    message = f"{first_path} is also named '{home.name}'; give one another `home`"
                    raise HomeError(str(path), [ValidationIssue(("home",), message)])
            except HomeError as error:
                yield path, error
            else:
                yield path, home


def _format_heading(path: Path, home: Home, has_error: bool) -> str:
    sizes = {"cause": len(home.causes), "sensor": len(home.sensors), "alert": len(home.alerts)}
    counts = ", ".join(_format_count(size, noun) for noun, size in sizes.items())
    return f"{path}: {home.name} {'runs, but has an error' if has_error else 'is valid'} ({counts})"


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _print_overview(outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        counts = {"error": len(outcome.error.problems) if outcome.error else 0}
        counts["warning"] = len(outcome.warnings)
        verdict = ", ".join(_format_count(count, noun) for noun, count in counts.items() if count)
        name = outcome.home.name if outcome.home else ""
        print(f"{outcome.path}: {verdict or f'{name} is valid'}")
        for warning in outcome.warnings:
            _print_wrapped(f"Warning: {warning.message}", "  ")
    attention_count = sum(bool(outcome.error or outcome.warnings) for outcome in outcomes)
    print(f"\n{len(outcomes):,} homes. Needing attention: {attention_count:,}.", end=" ")
    print("Check one file to see what alerts.")


def _print_details(outcomes: Sequence[Outcome]) -> None:
    first_paths: dict[int, Path] = {}
    for path, home, result, error, responses in outcomes:
        if home:
            print(_format_heading(path, home, error is not None))
        if not result:
            continue
        if (first_path := first_paths.setdefault(id(result.alerts), path)) == path:
            _print_result(result, responses)
        else:
            warning_count = _format_count(len(result.warnings), "warning")
            for sentence in responses:
                _print_wrapped(sentence, "  ")
            print(f"  The same model as {first_path}, with {warning_count}.\n")
    alerts = [alert for _, _, result, *_ in outcomes if result for alert in result.alerts.values()]
    if any(alert.coverage for alert in alerts):
        print(textwrap.fill(COVERAGE_NOTE, LINE_WIDTH))
    if any(alert.contexts for alert in alerts):
        print(textwrap.fill(METHOD_NOTE, LINE_WIDTH))


def _print_result(result: CheckResult, responses: Sequence[str]) -> None:
    print()
    for name, alert in result.alerts.items():
        _print_wrapped(f"{name}: {format_rule(alert)}")
        for heading, alerting, never in map(format_mode, alert.coverage):
            _print_wrapped(heading, "  ")
            _print_wrapped(alerting and f"Alerts on {alerting}.", "    ")
            _print_wrapped(never and f"NEVER on {never}.", "    ")
        if alert.coverage or alert.condition:
            print()
        for table in build_tables(alert):
            _print_table(table)
    for sentence in (*responses, format_unguarded(result)):
        _print_wrapped(sentence)
    for warning in result.warnings:
        _print_wrapped(f"Warning: {warning.message}")
    print("" if result.warnings or result.errors else "No warnings.\n")


def _print_wrapped(text: str, indent: str = "") -> None:
    for line in textwrap.wrap(
        text, LINE_WIDTH, initial_indent=indent, subsequent_indent=indent + "  "
    ):
        print(line)


def _print_table(table: Table) -> None:
    if table.rows:
        header = [cell.upper() for cell in table.header]
        print(*format_table([header, *table.rows], indent="  "), sep="\n")
    if table.note:
        print(textwrap.indent(textwrap.fill(table.note, LINE_WIDTH - 2), "  "))
    print()
