"""The CPU time to load many homes that share a template, against the same homes written in full."""

import argparse
import gc
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from edged.daemon.home_files import load_home_files

KINDS = ("smoke", "smoke", "co", "water", "water", "contact", "motion", "motion")
SENSOR = """\
  sensor{index}:
    kind: {kind}
    room: hall
    name: Flat {{flat}} {kind} {index}
    bridge: block/{{flat}}
    topic: block/{{flat}}/sensor{index}
"""


def write_homes(plain: Path, templated: Path, home_count: int, sensor_count: int) -> None:
    sensors = (SENSOR.format(index=i, kind=KINDS[i % len(KINDS)]) for i in range(sensor_count))
    template = f"preset: residential\nsensors:\n{''.join(sensors)}"
    (templated / "flat.template.yaml").write_text(template)
    for number in range(home_count):
        (plain / f"flat{number}.yaml").write_text(template.replace("{flat}", str(number)))
        text = f"extends: flat.template.yaml\nvariables: {{flat: {number}}}\n"
        (templated / f"flat{number}.yaml").write_text(text)


def measure_load_seconds(directory: Path, home_count: int) -> float:
    gc.collect()
    start = time.process_time()
    loaded = load_home_files([directory], ())
    seconds = time.process_time() - start
    assert len(loaded.files) == home_count, loaded.errors
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--homes", type=int, default=1000)
    parser.add_argument("--sensors", type=int, nargs="+", default=[8, 30])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    gc.disable()  # as in the daemon's startup
    for sensor_count in args.sensors:
        with TemporaryDirectory() as plain, TemporaryDirectory() as templated:
            directories = Path(plain), Path(templated)
            write_homes(*directories, args.homes, sensor_count)
            rounds = [
                [measure_load_seconds(directory, args.homes) for directory in directories]
                for _ in range(args.rounds)
            ]
        plain_seconds, templated_seconds = map(median, zip(*rounds, strict=True))
        print(
            f"{args.homes:,} homes of {sensor_count} sensors: plain {plain_seconds:.2f} s, "
            f"templated {templated_seconds:.2f} s, ratio {templated_seconds / plain_seconds:.2f}"
        )


if __name__ == "__main__":
    main()
