"""Runs edged against the real Home Assistant, and checks the tests' protocol server against it.

VENV has the packages in harness/home-assistant.txt. Everything runs in a network namespace that
has only loopback.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.harness.home_assistant import enter_network_namespace
from benchmarks.harness.home_assistant_api import ApiClient, RealHomeAssistant
from benchmarks.harness.system_under_test import BenchmarkError
from tests.support.broker import Broker, Daemon, wait_until
from tests.support.fault_injection import TcpProxy
from tests.support.home_assistant_server import TOKEN, HomeAssistantServer

SMOKE, LEAK = "binary_sensor.ceiling_alarm_smoke", "binary_sensor.sink_sensor_moisture"
DOOR = "binary_sensor.front_door_door"
PULSE_SECONDS = 3.0
RESPONSES = """
recipients:
  owner: {service: notify.persistent_notification}
actions:
  close_valve:
    {alerts: [leak], service: valve.close_valve, entity: valve.mains,
     verify: {entity: valve.mains, equals: closed}}
"""


def require(condition: object, description: str) -> None:
    if not condition:
        raise BenchmarkError(f"failed: {description}")
    print(f"ok: {description}", flush=True)


def run_edged(*arguments: object) -> str:
    command = [sys.executable, "-m", "edged", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def normalize(value):
    """Replace each time, and drop the keys that edged does not read."""
    if isinstance(value, dict):
        ignored = ("context", "message", "start_time", "end_time")
        return {
            key: normalize(item)
            for key, item in value.items()
            if not (key in ignored or key.startswith("translation_") or _is_context(key, item))
        }
    if isinstance(value, list):
        return [normalize(item) for item in value]
    return "time" if isinstance(value, float) else value


def _is_context(key: str, item: object) -> bool:
    return key == "c" and (isinstance(item, str) or "user_id" in item or "id" in item)


def record_exchange(server, token: str) -> list[object]:
    """Return what a user who is no administrator receives in a fixed exchange."""
    server.set_state("sensor.probe", "1", unit="a")
    start = datetime.now(UTC).isoformat()
    client, entities = ApiClient(server.url, token), ["sensor.probe", "sensor.late", "sensor.none"]
    responses = [client.request("subscribe_entities", entity_ids=entities)]
    for state, unit in (("2", "a"), ("2", "a"), ("2", "b"), ("unavailable", "b")):
        server.set_state("sensor.probe", state, unit=unit)
    server.set_state("sensor.late", "on")
    server.remove_entity("sensor.late")
    responses.append(client.request("ping"))
    changes, client.events = client.events, []
    query = {"entity_ids": entities[:1], "start_time": start, "significant_changes_only": False}
    query |= {"include_start_time_state": False, "no_attributes": True}
    responses.append(client.request("history/stream", **query))

    def get_streamed_rows():
        client.call_service("valve.close_valve", target={"entity_id": ["valve.none"]})
        rows = [row for event in client.events for row in event["states"].get(entities[0], ())]
        return len(rows) == 3 and rows

    rows = wait_until(get_streamed_rows, "the history")
    responses += [
        client.request("history/history_during_period", **query),
        client.request("subscribe_events", event_type="mobile_app_notification_action"),
        client.call_service("valve.close_valve", target={"entity_id": ["valve.none"]}),
        client.call_service("notify.none"),
        client.request("none"),
    ]
    refused = ApiClient(server.url, "wrong")
    for each in (client, refused):
        each.close()
    responses = [response | {"id": 0} for response in responses]
    return normalize([*changes, rows, *responses, client.login_result, refused.login_result])


def check_protocol_server(real: RealHomeAssistant) -> None:
    server = HomeAssistantServer()
    server.is_admin = False
    try:
        expected, actual = (
            record_exchange(real, real.read_token("user")),
            record_exchange(server, TOKEN),
        )
    finally:
        server.close()
    differences = [pair for pair in zip(expected, actual, strict=True) if pair[0] != pair[1]]
    require(
        not differences, f"the tests' server gives the same answers {differences or ''}".strip()
    )


def wait_for_title(real: RealHomeAssistant, text: str) -> None:
    wait_until(lambda: any(text in t.lower() for t in real.get_notification_titles()), text)


def check_home(real: RealHomeAssistant, directory: Path, stack: ExitStack) -> None:
    """With no broker, and the token of a user who is no administrator."""
    proxy = stack.enter_context(TcpProxy(real.port))
    options = ["--home-assistant", proxy.url.replace("mqtt", "http")]
    options += ["--home-assistant-token-file", real.directory / "user.token"]
    print(run_edged("init", "--out", home := directory / "home.yaml", *options))
    text = home.read_text()
    expected = (SMOKE, LEAK, "room: Hall", "sensor.ceiling_alarm_battery", "panel.house")
    require(all(part in text for part in expected), "init finds sensors, areas, battery and panel")
    home.write_text(text.replace("60s", "2s").replace("90s", "2s") + RESPONSES)
    daemon = Daemon(directory / "daemon", None, home, options=options)
    stack.callback(daemon.kill)
    daemon.start(wait=False).wait_for_event("home_assistant_online")
    require(not daemon.get_problems(), "the daemon runs with no broker and no problem")

    daemon.send_command("drill", "leak")
    wait_for_title(real, "drill")
    require(real.get_state("valve.mains") == "open", "a drill notifies, and leaves the valve open")
    real.set_state(LEAK, "on")
    wait_until(lambda: any(e["status"] == "verified" for e in daemon.get_events("action")))
    require(real.get_state("valve.mains") == "closed", "a leak closes the valve, which confirms it")

    proxy.blackhole_connections()
    real.set_state(SMOKE, "on")
    time.sleep(PULSE_SECONDS)
    real.set_state(SMOKE, "off")
    require(not daemon.get_events("home_assistant_unreachable"), "the pulse ends unobserved")
    wait_for_title(real, "fire")
    problems = daemon.get_problems()
    require(daemon.get_events("home_assistant_unreachable"), "a silent connection is noticed")
    require(not problems, f"a smoke pulse in a dropped connection alerts {problems or ''}".strip())
    (history := directory / "history.jsonl").write_text(daemon.run_cli("history").stdout)
    require("fire (" in run_edged("replay", home, history), "replay of the history alerts too")
    learned = json.loads(run_edged("learn", home, "--json", "--days", 2, *options))
    require(learned["messages"] >= 9, f"learn reads {learned['messages']} recorded changes")

    proxy_free_options = ["--home-assistant", real.url, *options[2:]]
    daemon.stop()
    real.set_state(DOOR, "on")  # the recorder has not committed this when the daemon starts
    real.set_state(DOOR, "off")
    daemon.arguments[-4:] = map(str, proxy_free_options)
    daemon.start(wait=False).wait_for_event("home_assistant_online")
    door_messages = [line for line in daemon.run_cli("history").stdout.splitlines() if DOOR in line]
    is_recovered = any('"on' in line for line in door_messages) and not daemon.get_problems()
    require(is_recovered, "a pulse just before edged starts is recovered")
    real.stop()
    daemon.wait_for_event("home_assistant_unreachable")
    real.start()
    daemon.wait_for_event("home_assistant_online", count=2)
    wait_until(lambda: not daemon.get_problems(), lambda: str(daemon.get_problems()))
    counters = daemon.get_status()["counters"]
    require(not counters["alerts"], "restarts of edged and of Home Assistant repeat no alert")
    require(real.read_token("user") not in daemon.log, "the log has no token")
    daemon.stop()


def measure_latency(real: RealHomeAssistant, directory: Path, stack: ExitStack, count: int) -> None:
    """From the request that changes an entity to the alert's arrival at an MQTT subscriber."""
    indices, broker = range(count), stack.enter_context(Broker(directory / "broker"))
    home = {
        "causes": {f"c{i}": {"prior": 0.01} for i in indices},
        "sensors": {
            f"s{i}": {"entity": f"binary_sensor.s{i}", "detects": {f"c{i}": 0.9}} for i in indices
        },
        "alerts": {f"c{i}": {"threshold": 0.5} for i in indices},
    }
    (path := directory / "latency.yaml").write_text(json.dumps(home))
    for index in indices:
        real.set_state(f"binary_sensor.s{index}", "off")
    options = ["--home-assistant", real.url, "--home-assistant-token-file"]
    options.append(real.directory / "user.token")
    daemon = stack.enter_context(Daemon(directory / "latency", broker.url, path, options=options))
    daemon.wait_for_event("home_assistant_online")
    subscriber, sent_times = broker.connect_client("edged/latency/alerts/#"), []
    for index in indices:
        time.sleep(0.06)
        sent_times.append(time.monotonic())
        real.set_state(f"binary_sensor.s{index}", "on")
    milliseconds = sorted(
        1000 * (subscriber.wait_for(f"edged/latency/alerts/c{index}").received_at - sent_at)
        for index, sent_at in enumerate(sent_times)
    )
    p50, p90 = statistics.median(milliseconds), milliseconds[int(0.9 * count)]
    print(f"entity change to alert, {count} alarms: p50 {p50:.1f} ms, p90 {p90:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("venv", type=Path, metavar="VENV")
    parser.add_argument("--alarms", type=int, default=100, help="for the latency (100)")
    args = parser.parse_args()
    enter_network_namespace()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        real = RealHomeAssistant(Path(name, "hass"), args.venv)
        stack.callback(real.stop)
        real.start()
        check_protocol_server(real)
        check_home(real, Path(name), stack)
        measure_latency(real, Path(name), stack, args.alarms)


if __name__ == "__main__":
    main()
