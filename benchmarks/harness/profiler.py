"""Samples the Python stacks of a running process with py-spy."""

import shutil
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness.system_under_test import BenchmarkError

TOP_FUNCTION_COUNT = 30


@contextmanager
def profile_process(pid: int, output_path: Path) -> Iterator[None]:
    """Write folded stacks to `output_path` and print the functions with the most samples."""
    program = shutil.which("py-spy", path=Path(sys.executable).parent) or shutil.which("py-spy")
    if not program:
        raise BenchmarkError("--profile needs py-spy: pip install py-spy")
    output_path.parent.mkdir(parents=True, exist_ok=True)
    # Without --gil, threads that are only waiting show up as busy.
    options = ["--format", "raw", "--rate", "500", "--function", "--nonblocking", "--gil"]
    command = [program, "record", "--pid", str(pid), "--output", output_path, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as profiler:
        profiler.stdout.readline()  # it has attached
        try:
            yield
        finally:
            profiler.send_signal(signal.SIGINT)
            profiler.communicate()
    print(f"\n{output_path}\n{format_summary(output_path.read_text())}\n", file=sys.stderr)


def format_summary(folded: str) -> str:
    self_counts, total_counts = Counter(), Counter()
    for line in folded.splitlines():
        stack, _, count = line.rpartition(" ")
        frames = stack.split(";")
        self_counts[frames[-1]] += int(count)
        total_counts.update(dict.fromkeys(frames, int(count)))
    total = self_counts.total()
    top_functions = {
        name
        for counts in (self_counts, total_counts)
        for name, _ in counts.most_common(TOP_FUNCTION_COUNT)
    }
    rows = [
        f"{total_counts[name] / total:7.1%}{self_counts[name] / total:7.1%}  {name}"
        for name in sorted(top_functions, key=total_counts.__getitem__, reverse=True)
    ]
    return "\n".join([f"  total   self  ({total} samples)", *rows])
