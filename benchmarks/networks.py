"""Imports each network in a directory, checks its marginals against pyAgrum, and times the tools.

    python benchmarks/networks.py DIRECTORY [--pgmpy PYTHON]

PYTHON is an interpreter that has pgmpy, which is no dependency of edged. Each tool runs in a
process of its own, and gives the marginal of every variable with three leaves observed. `read` is
from the file to a model, `first` is the first answer, and `again` the median with other evidence.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

QUERY_COUNT = 6
TOLERANCE = 1e-6  # pyAgrum keeps the rounding of a file's rows; edged scales each to sum to 1


def load_edged():
    from edged.analysis.explain import what_if
    from edged.config.load import parse_home
    from edged.interop.importing import import_file

    def read(path):
        return parse_home(import_file(path).to_yaml())

    return read, lambda home, evidence: what_if(home, evidence).causes


def load_pyagrum():
    import pyagrum as gum

    def infer(network, evidence):
        inference = gum.LazyPropagation(network)
        inference.setEvidence(evidence)
        inference.makeInference()
        return {
            name: dict(zip(network[name].labels(), inference.posterior(name).tolist(), strict=True))
            for name in network.names()
        }

    return lambda path: gum.loadBN(str(path)), infer


def load_pgmpy():
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader, XDSLReader, XMLBIFReader

    def read(path):
        reader = {".bif": BIFReader, ".xdsl": XDSLReader}.get(path.suffix, XMLBIFReader)
        return VariableElimination(reader(str(path)).get_model())

    def infer(inference, evidence):
        hidden = [name for name in inference.model.nodes if name not in evidence]
        factors = {name: inference.query([name], evidence, show_progress=False) for name in hidden}
        return {
            name: dict(zip(factor.state_names[name], factor.values.tolist(), strict=True))
            for name, factor in factors.items()
        }

    return read, infer


TOOLS = {"edged": load_edged, "pyAgrum": load_pyagrum, "pgmpy": load_pgmpy}


def time_call(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return result, (time.process_time() - start) * 1000


def measure(tool, path, queries):
    read, infer = TOOLS[tool]()
    model, read_ms = time_call(read, path)
    answers, times = zip(*(time_call(infer, model, evidence) for evidence in queries), strict=True)
    return {"ms": [read_ms, times[0], statistics.median(times[1:])], "answers": answers}


def generate_queries(path):
    """Evidence on three leaves, each drawn given those before it so that it is possible."""
    read, infer = load_edged()
    home, rng = read(path), random.Random(1)
    parents = {name for cause in home.causes.values() for name in cause.given}
    leaves = [name for name in home.causes if name not in parents]
    queries = []
    for _ in range(QUERY_COUNT):
        evidence = {}
        for leaf in rng.sample(leaves, min(3, len(leaves))):
            marginal = infer(home, evidence)[leaf]
            evidence[leaf] = rng.choices(list(marginal), list(marginal.values()))[0]
        queries.append(evidence)
    return queries


def run_in_subprocess(python, tool, path, queries):
    """Return the result of `measure`, or None if `tool` fails on `path`."""
    command = [python, __file__, str(path), "--tool", tool]
    process = subprocess.run(command, input=json.dumps(queries), capture_output=True, text=True)
    if process.returncode:
        print(f"{tool} failed on {path.name}: {process.stderr.strip()[-300:]}", file=sys.stderr)
        return None
    return json.loads(process.stdout.splitlines()[-1])


def compute_max_difference(ours, theirs):
    return max(
        abs(probability - actual[name][state])
        for actual, expected in zip(ours["answers"], theirs["answers"], strict=True)
        for name, marginal in expected.items()
        for state, probability in marginal.items()
    )


def compare(directory, pgmpy):
    pythons = {"edged": sys.executable, "pyAgrum": sys.executable} | (
        {"pgmpy": pgmpy} if pgmpy else {}
    )
    print(f"| Network | Variables | {' | '.join(pythons)} | Largest difference |")
    print("|---" * (len(pythons) + 3) + "|")
    max_difference = 0.0
    for path in sorted(directory.iterdir()):
        if path.suffix not in (".bif", ".bifxml", ".xmlbif", ".xdsl"):
            continue
        queries = generate_queries(path)
        results = [
            run_in_subprocess(python, tool, path, queries) for tool, python in pythons.items()
        ]
        ours, *others = results
        differences = [compute_max_difference(ours, theirs) for theirs in others if theirs]
        max_difference = max([max_difference, *differences])
        cells = [" / ".join(f"{ms:.1f}" for ms in r["ms"]) if r else "failed" for r in results]
        difference_text = f"{max(differences):.0e}" if differences else "unchecked"
        print(
            f"| {path.name} | {len(ours['answers'][0])} | {' | '.join(cells)} | {difference_text} |"
        )
    print("\nMilliseconds of CPU, as read / first / again.")
    return int(max_difference > TOLERANCE)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--pgmpy", metavar="PYTHON")
    parser.add_argument("--tool", choices=TOOLS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads would spin, and count as work
    if args.tool:
        print(json.dumps(measure(args.tool, args.directory, json.load(sys.stdin))))
        return 0
    return compare(args.directory, args.pgmpy)


if __name__ == "__main__":
    sys.exit(main())
