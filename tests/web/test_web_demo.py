import os
import re
import subprocess
import sys

from tests.support.broker import wait_until
from tests.support.web_console import WebConsole


def test_demo_plays_a_scene_and_leaves_nothing_behind(tmp_path):
    console = WebConsole(tmp_path / "client", tmp_path)
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-m", "edged", "demo", "--web", "--port", str(console.port)]
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            output = "".join(process.stdout.readline() for _ in range(3))
            assert console.log_in(re.search(r"password is (\S+)\.", output)[1]).status == 303
            wait_until(lambda: "All 12 sensors are working" in console.get("/homes/demo").text)
            assert "Leak: Utility room" in console.get("/homes/demo/incidents").text
            console.post("/scenes/offline")
            wait_until(lambda: "Landing smoke: offline" in console.get("/homes/demo").text)
        finally:
            process.terminate()
    assert list(temporary.iterdir()) == []
