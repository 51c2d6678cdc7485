"""Smoke test of an installed edged, without extras, outside the checkout: try_installed.py VENV"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.broker import Broker, Daemon

CHECKOUT = Path(__file__).parents[2]
HOME = """
causes: {fire: {prior: 0.001}}
sensors:
  smoke: {topic: hall/smoke, detects: {fire: 1}, false_alarm: {prior: 0.001}}
alerts: {fire: {threshold: 0.5}}
"""


def run_command(*command):
    return subprocess.run(command, capture_output=True, text=True)


def list_files(package):
    paths = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package) for path in paths}


def main(venv):
    edged = str(venv / "bin" / "edged")
    os.chdir(venv)
    [package] = venv.glob("lib/*/site-packages/edged")
    missing = list_files(CHECKOUT / "edged") - list_files(package)
    assert not missing, f"not installed (or not committed): {sorted(map(str, missing))}"

    completion = run_command(edged, "completion", "bash")
    assert completion.returncode == 0, completion.stderr
    demo = run_command(edged, "demo")
    assert demo.returncode == 2 and "[demo]" in demo.stderr, demo.stderr

    shutil.copy(CHECKOUT / "config" / "house.yaml", venv)
    Path("flat.yaml").write_text(HOME)
    with (
        Broker(venv / "broker") as broker,
        Daemon(venv / "daemon", broker.url, "flat.yaml", "house.yaml", launcher=[edged]) as daemon,
    ):
        client = broker.connect_client("edged/+/alerts/+")
        client.publish("hall/smoke", "on")
        alert = client.wait_for("edged/flat/alerts/fire").json
        assert alert["posterior"] == pytest.approx(1 / 1.999)
        status = run_command(edged, "status", "--state-dir", daemon.state_dir)
        assert "kitchen_smoke" in status.stdout, status.stderr
        assert daemon.stop() == 0
    print(f"Installed from {venv.name}: {alert['summary']}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
