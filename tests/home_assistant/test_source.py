"""The daemon against a protocol server: entities, services, recovery and trouble."""

import json
import subprocess
import sys
import time

import pytest

from edged.config.entities import CONNECTION_TOPIC, EntityReference
from edged.config.load import load_home
from edged.engine.engine import Engine
from edged.engine.home_state import Problem
from tests.support.broker import wait_until
from tests.support.home_assistant_server import TOKEN

PHONE, CLOSE_VALVE = "notify.mobile_app_phone", "valve.close_valve"
SMOKE, LEAK = "binary_sensor.hall_smoke", "binary_sensor.sink_leak"
PANEL, DOOR = "alarm_control_panel.house", "binary_sensor.front_door"


def get_home(daemon):
    return daemon.get_status()["homes"]["cottage"]


def get_problem_kinds(daemon):
    return set(daemon.get_problems())


def get_troubles(daemon):
    return " ".join(trouble["title"] for trouble in get_home(daemon)["troubles"])


def get_alert_names(daemon):
    return [event["alert"] for event in daemon.get_events("alert")]


def wait_for_notification(server, text):
    def find_notifications():
        return [data for _, data in server.get_calls(PHONE) if text in data["title"].lower()]

    return wait_until(find_notifications, f"a notification of {text}")[0]


def disconnect(server, daemon):
    server.disconnect()
    wait_until(lambda: "home_assistant_unreachable" in get_problem_kinds(daemon))


def reconnect(server, daemon):
    server.is_reachable = True
    wait_until(lambda: "home_assistant_unreachable" not in get_problem_kinds(daemon))


def test_leak_notifies_and_closes_the_valve_with_no_broker(server, start_without_broker, cottage):
    daemon = start_without_broker(cottage)
    wait_until(lambda: get_home(daemon)["protection"]["status"] == "ok")
    server.set_state(LEAK, "on")
    notification = wait_for_notification(server, "leak")
    wait_until(lambda: any(e["status"] == "verified" for e in daemon.get_events("action")))
    assert server.get_calls(CLOSE_VALVE) == [(["valve.mains"], {})]
    server.fire_event("mobile_app_notification_action", notification["data"]["actions"][0])
    wait_until(lambda: get_home(daemon)["alerts"]["leak"]["acknowledged"])
    status = daemon.get_status()
    assert (status["online"], status["problems"], status["outbox"]) == (True, [], 0)
    assert TOKEN not in json.dumps(status)
    assert daemon.stop() == 0


def test_replay_of_the_history_raises_the_same_alert(server, start_without_broker, cottage):
    daemon = start_without_broker(cottage)
    server.set_state(SMOKE, "on")
    daemon.wait_for_event("alert")
    (history := cottage.with_name("history.jsonl")).write_text(daemon.run_cli("history").stdout)
    command = [sys.executable, "-m", "edged", "replay", cottage, history]
    assert "fire (backstop)" in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize("is_restarted", [False, True])
def test_pulse_during_a_disconnection_alerts_once(
    server, start_without_broker, cottage, is_restarted
):
    daemon = start_without_broker(cottage)
    daemon.stop() if is_restarted else disconnect(server, daemon)
    server.set_state(SMOKE, "on")
    server.set_state(SMOKE, "off")
    daemon.start(wait=False) if is_restarted else reconnect(server, daemon)
    wait_for_notification(server, "fire")
    disconnect(server, daemon)
    reconnect(server, daemon)
    assert get_alert_names(daemon) == ["fire"]


@pytest.mark.parametrize(("pulse_seconds", "expected"), [(0.1, []), (1.3, ["fire"])])
def test_recovered_pulse_counts_for_its_true_duration(
    server, start_without_broker, cottage, pulse_seconds, expected
):
    cottage.write_text(
        cottage.read_text().replace("fire: {backstop: 0s}", "fire: {threshold: 1, backstop: 1s}")
    )
    daemon = start_without_broker(cottage)
    disconnect(server, daemon)
    time.sleep(1.5)
    server.set_state(SMOKE, "on", seconds_ago=pulse_seconds)
    server.set_state(SMOKE, "off")
    reconnect(server, daemon)
    assert daemon.get_status()["counters"]["alerts"] == len(expected)


def test_first_start_does_not_replay_the_past(server, start_without_broker, cottage):
    server.set_state(SMOKE, "on", seconds_ago=600)
    server.set_state(SMOKE, "off", seconds_ago=60)
    daemon = start_without_broker(cottage)
    assert daemon.get_status()["counters"]["alerts"] == 0


def test_change_that_the_recorder_lacks_is_trouble(server, start_without_broker, cottage):
    server.unrecorded_entities = {SMOKE, LEAK}
    daemon = start_without_broker(cottage)
    disconnect(server, daemon)
    server.set_state(SMOKE, "on")
    server.set_state(SMOKE, "off")
    server.set_state(LEAK, "on")
    reconnect(server, daemon)
    assert SMOKE in wait_for_notification(server, "may have been missed")["message"]
    wait_for_notification(server, "leak")


def test_entity_faults_are_trouble(server, start_without_broker, cottage):
    server.remove_entity(DOOR)
    server.services.remove(CLOSE_VALVE)
    server.set_state("sensor.hall_battery", "2")
    daemon = start_without_broker(cottage)
    server.set_state(LEAK, "unavailable")
    server.set_state("valve.mains", "unavailable")
    for text in (f"no entity {DOOR}", f"no service {CLOSE_VALVE}", "Sink leak: offline", "2%"):
        wait_until(lambda text=text: text in get_troubles(daemon), text)
    wait_until(lambda: "valve.mains: unavailable" in get_troubles(daemon))
    assert get_problem_kinds(daemon) == {"unknown_entity", "unknown_service"}
    server.set_state(DOOR, "off")
    wait_until(lambda: get_problem_kinds(daemon) == {"unknown_service"})
    disconnect(server, daemon)
    wait_until(lambda: "Home Assistant is unreachable" in get_troubles(daemon))
    assert get_home(daemon)["protection"]["status"] == "unprotected"


def test_refused_token_is_sent_once_and_a_new_one_is_used(
    server, start_without_broker, cottage, token_file
):
    server.token = "another"
    daemon = start_without_broker(cottage, "home_assistant_token_refused")
    wait_until(lambda: "refuses the token" in get_troubles(daemon))
    time.sleep(0.5)
    assert server.login_count == 1
    token_file.write_text("another")
    daemon.wait_for_event("home_assistant_online")


def test_failed_call_is_urgent_trouble_and_survives_a_crash(server, start_without_broker, cottage):
    server.set_state("valve.mains", "unavailable")
    daemon = start_without_broker(cottage)
    server.set_state(LEAK, "on")
    wait_for_notification(server, "close valve: failed")
    daemon.run_cli("history")  # commits
    daemon.kill()
    server.set_state("valve.mains", "open")
    daemon.start(wait=False)
    assert wait_until(lambda: server.get_calls(CLOSE_VALVE)) == [(["valve.mains"], {})]


def test_valve_that_is_already_closed_is_verified(server, start_without_broker, cottage):
    server.set_state("valve.mains", "closed")
    server.is_admin = False
    daemon = start_without_broker(cottage)
    server.set_state(LEAK, "on")
    wait_until(lambda: any(e["status"] == "verified" for e in daemon.get_events("action")))
    assert "actions" not in wait_for_notification(server, "leak")["data"]


def test_action_sends_its_data_and_calls_a_second_service_on_close(
    server, start_without_broker, cottage
):
    keys = """entity: valve.mains\n    payload: '{"speed": 2}'\n    on_close: valve.open_valve\n"""
    cottage.write_text(cottage.read_text().replace("entity: valve.mains\n", keys))
    daemon = start_without_broker(cottage)
    server.set_state(LEAK, "on")
    assert wait_until(lambda: server.get_calls(CLOSE_VALVE)) == [(["valve.mains"], {"speed": 2})]
    daemon.send_command("resolve", "leak")
    assert wait_until(lambda: server.get_calls("valve.open_valve")) == [(["valve.mains"], {})]


def test_lost_connection_is_one_advisory(cottage):
    engine = Engine(load_home(cottage), 0)
    for entity, state in ((SMOKE, "off"), (LEAK, "off"), (DOOR, "off"), (PANEL, "armed_away")):
        engine.receive(EntityReference(entity).topic, json.dumps({"state": state}).encode(), 0)
    engine.receive(CONNECTION_TOPIC, b"offline", 1)
    engine.set_problem("connection", Problem("Unreachable", ""), 1)
    publications = [each for now in range(2, 3600, 30) for each in engine.advance(now)]
    assert [p.payload["title"] for p in publications if "/advisories/" in p.topic] == [
        "Unreachable"
    ]
    assert engine.get_protection()["status"] == "unprotected"


def test_reload_follows_a_new_attribute(server, start_without_broker, cottage):
    server.set_state("climate.freezer", "cool", current_temperature=-18)
    daemon = start_without_broker(cottage)
    keys = "{kind: limit, entity: climate.freezer, attribute: current_temperature, above: -12}"
    cottage.write_text(cottage.read_text().replace("sensors:\n", f"sensors:\n  freezer: {keys}\n"))
    daemon.reload()
    wait_until(lambda: get_home(daemon)["sensors"].get("freezer", {}).get("status") == "ok")
    server.set_state("climate.freezer", "cool", current_temperature=-3)
    wait_for_notification(server, "freezer")


def test_mixed_home_keeps_its_mqtt_sensors_and_ignores_a_posing_message(
    server, broker, start_daemon, cottage, options
):
    keys = "{kind: co, topic: house/co}"
    text = cottage.read_text().replace("sensors:\n", f"sensors:\n  co: {keys}\n")
    cottage.write_text(text + "  carbon_monoxide: {backstop: 0s}\n")
    daemon = start_daemon(broker, cottage, options=options)
    daemon.wait_for_event("home_assistant_online")
    subscriber = broker.connect_client("edged/cottage/alerts/#")
    subscriber.publish(EntityReference(SMOKE).topic, '{"state": "on"}')
    server.set_state(LEAK, "on")
    subscriber.wait_for("edged/cottage/alerts/leak")
    disconnect(server, daemon)
    subscriber.publish("house/co", "on")
    assert not subscriber.wait_for("edged/cottage/alerts/carbon_monoxide").json.get("late")
    assert not subscriber.get_received("edged/cottage/alerts/fire")


@pytest.mark.parametrize(("final_mode", "expected_count"), [("disarmed", 0), ("armed_away", 1)])
def test_recovered_door_alerts_unless_a_disarm_followed(
    server, start_without_broker, cottage, final_mode, expected_count
):
    text = cottage.read_text().replace("preset:", "grace: 0s\npreset:")
    cottage.write_text(text + "  intruder: {confirm: 1s, threshold: 0.0001}\n")
    server.set_state(PANEL, "armed_away", seconds_ago=1800)
    daemon = start_without_broker(cottage)
    daemon.stop()
    server.set_state(DOOR, "on")
    time.sleep(0.2)
    server.set_state(PANEL, final_mode)
    time.sleep(2.1)
    server.set_state(DOOR, "off")
    daemon.start(wait=False).wait_for_event("home_assistant_online")
    time.sleep(1.5)
    assert daemon.get_status()["counters"]["alerts"] == expected_count


def test_daemon_without_entities_imports_no_client():
    code = "import sys, edged.daemon.service; print([m for m in sys.modules if 'websockets' in m"
    code += " or '.home_assistant' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_entity_traffic_does_not_hold_back_an_alarm_while_the_broker_is_down(cottage):
    engine = Engine(load_home(cottage), 0)
    engine.pause(0)
    engine.receive(EntityReference(SMOKE).topic, b'{"state": "on"}', 0, retained=True)
    publications = []
    for now in range(1, 8):
        payload = b'{"state": "%d"}' % (90 - now)
        publications += engine.receive(EntityReference("sensor.hall_battery").topic, payload, now)
    assert "edged/cottage/alerts/fire" in [publication.topic for publication in publications]
