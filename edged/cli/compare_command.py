"""edged compare: compare two homes by the likelihood of one history."""

import argparse
import textwrap
from math import exp, log

from pydantic_core import to_json

from edged.analysis.compare.model_comparison import Comparison, compare
from edged.analysis.history import read_history
from edged.cli.json_results import serialize_comparison
from edged.cli.text_table import format_table
from edged.config.load import load_home
from edged.engine.wording import format_list

STRUCTURE_DESCRIPTIONS = {
    "same": "The two networks have the same arrows, so only their numbers differ.",
    "equivalent": "The two networks are in one equivalence class: no observation can tell which "
    "way their causes run. Any difference above comes from their numbers.",
    "different": "The two networks are in different equivalence classes.",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("homes", nargs=2, metavar="HOME", help="two home files")
    parser.add_argument("--history", required=True, metavar="FILE", help="what was recorded")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    first, second = map(load_home, args.homes)
    result = compare(first, second, read_history(args.history, first))
    if args.json:
        data = serialize_comparison(result, args.homes)
        print(to_json(data, indent=2, inf_nan_mode="null").decode())
    else:
        _print_comparison(args.homes, result)
    return 0


def _print_comparison(paths: list[str], result: Comparison) -> None:
    rows = [("HOME", "LOG LIKELIHOOD", "PARAMETERS", "BIC".rjust(12))]
    for path, fit in zip(paths, result.fits, strict=True):
        rows.append((path, f"{fit.log_likelihood:,.2f}", str(fit.parameters), f"{fit.bic:,.2f}"))
    print(*format_table(rows, right_aligned=(1, 2, 3)), sep="\n", end="\n\n")
    lines = [
        _describe_bayes_factor(paths, result),
        _describe_bic(paths, result),
        STRUCTURE_DESCRIPTIONS[result.structure],
    ]
    lines.append(f"Sensors compared: {len(result.sensors)}. Slices of time: {result.slices:,}.")
    for reason in dict.fromkeys(result.left_out.values()):
        names = format_list(name for name in result.left_out if result.left_out[name] == reason)
        lines.append(f"Left out, as {reason}: {names}.")
    for line in lines:
        print(textwrap.fill(line, 100, break_long_words=False, break_on_hyphens=False))


def _describe_bayes_factor(paths: list[str], result: Comparison) -> str:
    if result.strength == "none":
        return "Bayes factor 1: the history is as likely under one home as under the other."
    best_index = int(result.log_bayes_factor < 0)
    if impossible_at := result.fits[1 - best_index].impossible_at:
        return (
            f"Only {paths[best_index]} allows this history: {paths[1 - best_index]} calls the "
            f"readings from {impossible_at} impossible."
        )
    magnitude = abs(result.log_bayes_factor)
    factor = (
        f"{exp(magnitude):,.5g}" if magnitude < log(1e5) else f"about 10^{magnitude / log(10):,.0f}"
    )
    return f"Bayes factor {factor}: {result.strength} evidence for {paths[best_index]}."


def _describe_bic(paths: list[str], result: Comparison) -> str:
    first, second = (fit.bic for fit in result.fits)
    favored = "neither" if abs(first - second) < 0.005 else paths[second < first]
    return f"BIC, which charges for each parameter, favours {favored}."
