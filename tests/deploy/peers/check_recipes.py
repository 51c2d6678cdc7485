"""The ntfy and Node-RED recipes on the real programs, which must be on the PATH.

scripts/test tests/deploy/peers/check_recipes.py
"""

import json
import os
import signal
import socket
import subprocess
from urllib.request import urlopen

import pytest

from tests.deploy.peers.recipes import MAPLE, read_recipe, start_fire
from tests.support.broker import find_free_port, wait_until


@pytest.fixture
def start_process(tmp_path):
    processes = []

    def start(*command, **env):
        with (tmp_path / "output").open("ab") as output:
            options = {"stdout": output, "stderr": output, "start_new_session": True}
            processes.append(subprocess.Popen(command, env=os.environ | env, **options))
        return processes[-1]

    yield start
    for process in processes:
        stop_process(process)


def stop_process(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def wait_until_subscribed(broker, client_id):
    wait_until(lambda: f"Sending SUBACK to {client_id}" in broker.log, client_id, timeout=90)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_ntfy_receives_an_alert_sent_while_the_forwarder_was_stopped(
    start_broker, start_daemon, start_process, tmp_path
):
    broker, port = start_broker("log_type all"), find_free_port()
    start_daemon(broker, MAPLE)
    (tmp_path / "ntfy.yml").write_text(f"listen-http: 127.0.0.1:{port}\n")
    start_process("ntfy", "serve", "--config", tmp_path / "ntfy.yml")
    wait_until(lambda: is_listening(port), "ntfy")
    url = f"http://127.0.0.1:{port}/alerts"
    script = read_recipe("sh").replace("-h localhost", f"-h 127.0.0.1 -p {broker.port}")
    forwarder = start_process("sh", "-c", script, NTFY_URL=url)
    wait_until_subscribed(broker, "edged-ntfy")
    stop_process(forwarder)

    alert = start_fire(broker.connect_client("edged/#"))
    start_process("sh", "-c", script, NTFY_URL=url)
    notification = json.loads(
        wait_until(lambda: urlopen(f"{url}/json?poll=1").readline(), "a message")
    )
    assert (notification["title"], notification["priority"]) == (alert["title"], 5)
    assert notification["message"] == alert["message"]


def test_node_red_receives_an_alert_sent_while_it_was_stopped(
    start_broker, start_daemon, start_process, tmp_path
):
    broker = start_broker("log_type all")
    start_daemon(broker, MAPLE)
    flows = read_recipe("json").replace("localhost", "127.0.0.1").replace("1883", str(broker.port))
    (tmp_path / "flows.json").write_text(flows)
    (tmp_path / "settings.js").write_text(
        "module.exports = {httpAdminRoot: false, httpNodeRoot: false, telemetry: {enabled: false}}"
    )
    command = ["node-red", "--userDir", tmp_path, tmp_path / "flows.json"]
    node_red = start_process(*command)
    wait_until_subscribed(broker, "edged-node-red")
    stop_process(node_red)

    alert = start_fire(broker.connect_client("edged/#"))
    start_process(*command)
    output = tmp_path / "output"
    wait_until(lambda: alert["message"] in output.read_text(), output.read_text, timeout=90)
