"""Outages, full queues, stalls and slow homes cause no missed and no false alert."""

import json
import signal
import time

import pytest

from edged.analysis.history import read_history
from edged.analysis.replay import replay
from edged.config.load import load_home
from tests.support.broker import wait_until
from tests.support.emergency_simulation import EmergencySimulation
from tests.support.fault_injection import TcpProxy, build_patched_launcher
from tests.support.load_homes import build_dense_home, build_device_list, build_flooded_home
from tests.support.simulated_clock import SimulatedClock

FIRE_TOPIC = "edged/house/alerts/fire"
ALERTS_FILTER = "edged/+/alerts/+"
PRESET_HOME = """
home: house
preset: residential
context:
  panel: {kind: panel, topic: panel}
sensors:
  smoke: {kind: smoke, room: hall, topic: zigbee2mqtt/Smoke, field: smoke}
  water: {kind: water, room: cellar, topic: water}
  door: {kind: contact, room: hall, name: Front door, topic: door}
  hall: {kind: motion, room: hall, topic: hall}
  lounge: {kind: motion, room: lounge, topic: lounge}
"""


@pytest.fixture
def preset_house(tmp_path):
    (path := tmp_path / "house.yaml").write_text(PRESET_HOME)
    return path


def edit_home(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def require_backstop(house, seconds):
    edit_home(house, "0.2, backstop: 60s", f"0.99, backstop: {seconds}s")


def get_alerts(client):
    return [(m.json["alert"], m.json["reason"]) for m in client.get_received(ALERTS_FILTER)]


def wait_until_committed(daemon, message_count):
    daemon.wait_for_messages(message_count)
    wait_until(lambda: not daemon.get_status()["unacknowledged"])


def assert_no_alert(daemon, client):
    daemon.send_command("drill", "fire")
    client.wait_for(FIRE_TOPIC, lambda message: message.json["reason"] == "drill")
    assert get_alerts(client) == [("fire", "drill")]


def assert_history_replays(daemon, client, home_path):
    (path := daemon.directory / "history.jsonl").write_text(daemon.run_cli("history").stdout)
    publications = replay(load_home(home_path), read_history(path))
    replayed = [each.payload for each in publications if "/alerts/" in each.topic]
    assert [(alert["alert"], alert["reason"]) for alert in replayed] == get_alerts(client)


@pytest.mark.parametrize("fault", ["reload", "restart", "broker_crash"])
def test_a_stale_retained_clear_does_not_cancel_a_live_alarm(
    start_broker, start_daemon, house, fault
):
    require_backstop(house, 2)
    broker = start_broker("persistence true")
    client = broker.connect_client(FIRE_TOPIC, client_id="subscriber")
    client.publish("house/smoke", "OFF", retain=True)
    daemon = start_daemon(broker, house)
    broker.process.send_signal(signal.SIGUSR1)  # it saves its state
    wait_until((broker.directory / "mosquitto.db").exists)
    client.publish("house/smoke", "ON")
    daemon.wait_for_messages(2)
    if fault == "reload":
        house.write_text(house.read_text() + "# edited\n")
        daemon.reload()
    elif fault == "restart":
        daemon.stop()
        daemon.start()
    else:
        broker.kill()
        broker.start()
    assert client.wait_for(FIRE_TOPIC).json["reason"] == "backstop"


def test_emergencies_during_an_outage_alert_late_and_replay(
    broker, start_daemon, preset_house, faults
):
    client = broker.connect_client(ALERTS_FILTER)
    daemon = start_daemon(broker, preset_house, launcher=faults.launcher)
    client.publish("panel", "disarmed")
    client.publish("door", "OFF")
    daemon.wait_for_messages(2)
    daemon.stop()
    client.publish("panel", "armed_away")
    for is_sounding in (True, False):
        client.publish("zigbee2mqtt/Smoke", {"smoke": is_sounding})
        client.publish("water", is_sounding)
    for topic in ("door", "hall", "lounge"):
        client.publish(topic, "ON")
    client.publish("panel", "triggered")
    faults.set_faults(uptime_ahead=200, wall_ahead=200)
    daemon.start()
    for name in ("fire", "leak", "intruder"):
        assert client.wait_for(f"edged/house/alerts/{name}").json["late"] is True
    assert_history_replays(daemon, client, preset_house)


def test_a_short_alarm_after_the_crash_of_an_idle_daemon_is_not_backdated(
    broker, start_daemon, house, tmp_path
):
    require_backstop(house, 3600)
    client, clock = broker.connect_client(ALERTS_FILTER), SimulatedClock(tmp_path)
    daemon = start_daemon(broker, house, launcher=clock.launcher)
    client.publish("house/smoke", "OFF")
    wait_until_committed(daemon, 1)
    clock.jump_to(7200)
    client.publish("house/smoke", "OFF")  # no change, and so no commit
    wait_until_committed(daemon, 2)
    time.sleep(1.2)  # the interval at which the time of the last message is recorded
    daemon.kill()
    client.publish("house/smoke", "ON")
    client.publish("house/smoke", "OFF")
    daemon.start()
    assert_no_alert(daemon, client)


def test_a_backstop_is_reached_while_the_broker_is_away(start_broker, start_daemon, house):
    require_backstop(house, 1)
    broker = start_broker("persistence true")
    client = broker.connect_client(FIRE_TOPIC, client_id="subscriber")
    launcher = build_patched_launcher("edged.engine.intake.MAX_BACKLOG_IDLE_SECONDS", 0.1)
    daemon = start_daemon(broker, house, launcher=launcher)
    client.publish("house/smoke", "ON")
    daemon.wait_for_messages(1)
    broker.stop()
    assert daemon.wait_for_event("alert")["reason"] == "backstop"
    broker.start()
    client.wait_for(FIRE_TOPIC)


@pytest.mark.parametrize("fault_signal", [signal.SIGKILL, signal.SIGSTOP])
def test_a_smoke_alarm_behind_a_full_queue_alerts_once_and_the_loss_is_reported(
    start_broker, start_daemon, house, fault_signal
):
    broker = start_broker("max_queued_messages 20", "set_tcp_nodelay true")
    client = broker.connect_client(ALERTS_FILTER)
    daemon = start_daemon(broker, house, options=["--protocol", "3.1.1", "--keepalive", 60])
    daemon.process.send_signal(fault_signal)
    for number in range(100):
        client.publish("house/motion", ("ON", "OFF")[number % 2])
    client.publish("house/smoke", "ON")
    if fault_signal == signal.SIGKILL:
        daemon.start()
    else:
        daemon.process.send_signal(signal.SIGCONT)
    client.wait_for(FIRE_TOPIC)
    assert "durable.conf" in daemon.wait_for_event("suspected_loss")["detail"]
    assert "dropped for client" in broker.log
    assert get_alerts(client) == [("fire", "threshold")]


@pytest.mark.parametrize("is_trip_first", [True, False])
def test_a_backlog_keeps_the_order_of_the_panel_and_a_trip(
    broker, start_daemon, preset_house, faults, is_trip_first
):
    client = broker.connect_client(ALERTS_FILTER)
    daemon = start_daemon(broker, preset_house, launcher=faults.launcher)
    client.publish("panel", "disarmed")
    daemon.wait_for_messages(1)
    daemon.stop()
    trips = [(topic, state) for state in ("ON", "OFF") for topic in ("door", "hall", "lounge")]
    arming = [("panel", "armed_away")]
    for topic, payload in trips + arming if is_trip_first else arming + trips:
        client.publish(topic, payload)
    faults.set_faults(uptime_ahead=600, wall_ahead=600)
    daemon.start().stop()
    faults.set_faults(uptime_ahead=700, wall_ahead=700)
    daemon.start()
    if is_trip_first:
        assert_no_alert(daemon, client)
    else:
        client.wait_for("edged/house/alerts/intruder")


@pytest.mark.parametrize("is_disarmed", [True, False])
def test_a_disarm_that_waits_during_a_stall_is_read_before_overdue_timers(
    broker, start_daemon, preset_house, faults, is_disarmed
):
    preset_house.write_text(
        PRESET_HOME + "alerts:\n  intruder: {confirm: 2s}\n  break_in: {confirm: 2s}\n"
    )
    client = broker.connect_client(ALERTS_FILTER)
    client.publish("panel", "armed_away", retain=True)
    daemon = start_daemon(broker, preset_house, launcher=faults.launcher)
    daemon.stop()
    faults.set_faults(uptime_ahead=3600, wall_ahead=3600)  # past the time to leave
    daemon.start()
    for topic in ("hall", "lounge"):
        client.publish(topic, "ON")
    daemon.wait_for_messages(3)
    daemon.process.send_signal(signal.SIGSTOP)
    client.publish("water", "OFF")
    client.publish("panel", "disarmed" if is_disarmed else "armed_away")
    time.sleep(3)
    daemon.process.send_signal(signal.SIGCONT)
    daemon.wait_for_event("stalled")
    wait_until_committed(daemon, 5)
    if is_disarmed:
        assert_no_alert(daemon, client)
    else:
        assert client.wait_for("edged/house/alerts/intruder").json["late"] is True


class RepeatingProxy(TcpProxy):
    """Records the broker's first PUBLISH on house/motion, and repeats it with the DUP flag."""

    packet = None

    def transform_data(self, data):
        if (start := data.find(b"\x00\x0chouse/motion") - 2) >= 0 and data[start] == 0x32:
            if self.packet:
                return data + b"\x3a" + self.packet[1:]
            self.packet = data[start : start + data[start + 1] + 2]
        return data


def test_a_redelivery_on_the_same_connection_is_no_new_reading(broker, start_daemon, house):
    with RepeatingProxy(broker.port) as proxy:
        daemon, client = start_daemon(proxy.url, house), broker.connect_client()
        for count, payload in enumerate(("ON", "OFF"), 1):
            client.publish("house/motion", payload)
            wait_until_committed(daemon, count)
        wait_until(lambda: daemon.get_status()["counters"]["redelivered"])
        assert daemon.get_status()["homes"]["house"]["sensors"]["motion"]["reading"] == "clear"


def test_a_dense_home_is_coalesced_and_named_and_keeps_its_last_reading(
    broker, start_daemon, house
):
    house.with_name("dense.yaml").write_text(json.dumps(dense_home := build_dense_home()))
    client = broker.connect_client(FIRE_TOPIC, "edged/dense/state/+")
    for sensor in dense_home["sensors"].values():
        client.publish(sensor["topic"], "ON", retain=True)
    # On a fast machine, too, this home must exceed its budget.
    launcher = build_patched_launcher("edged.daemon.inference_budget.SLOW_CALL_SECONDS", 0.002)
    daemon = start_daemon(broker, house.parent, launcher=launcher)

    def toggle_until_overloaded():
        for payload in ("OFF", "ON") * 5:
            client.publish("dense/0/1", payload)
        return daemon.get_problems().get("home_overloaded")

    assert "home dense" in wait_until(toggle_until_overloaded)
    for sensor in dense_home["sensors"].values():
        client.publish(sensor["topic"], "OFF")
    client.publish("house/smoke", "ON")
    client.wait_for(FIRE_TOPIC)
    wait_until(lambda: client.get_received("edged/dense/state/+")[-1].json["posterior"] < 1e-6)


def test_large_retained_payloads_take_bounded_memory(broker, start_daemon, tmp_path):
    (path := tmp_path / "flooded.yaml").write_text(json.dumps(build_flooded_home(1)))
    client, snapshot = broker.connect_client(), json.dumps([[0]] * 100_000)
    for number in range(120):
        client.publish(f"camera/{number}", snapshot, retain=True)
    assert start_daemon(broker, path).get_memory_mib("VmHWM") < 130


def test_a_sounding_sensor_that_is_renamed_in_the_home_file_keeps_its_incident(
    broker, start_daemon, house
):
    client = broker.connect_client(FIRE_TOPIC)
    daemon = start_daemon(broker, house)
    client.publish("house/smoke", "ON")
    incident = client.wait_for(FIRE_TOPIC).json["incident"]
    edit_home(house, "  smoke: {", "  kitchen: {")
    daemon.reload()
    daemon.wait_for_event("reloaded")
    client.publish("house/attic", "ON")
    assert client.wait_for(FIRE_TOPIC, count=2).json["incident"] == incident
    assert daemon.get_status()["homes"]["house"]["sensors"]["kitchen"]["reading"] == "alarm"


def test_a_device_that_is_renamed_in_a_large_list_still_alerts_and_replays(
    broker, start_daemon, preset_house
):
    preset_house.write_text(PRESET_HOME + "alerts:\n  fire: {backstop: 0.2s}\n")
    client = broker.connect_client(ALERTS_FILTER)
    daemon = start_daemon(broker, preset_house)
    for count, name in enumerate(("Smoke", "Loft"), 1):
        client.publish("zigbee2mqtt/bridge/devices", build_device_list(name, 300), retain=True)
        wait_until(lambda n=count: daemon.run_cli("history").stdout.count("bridge/devices") == n)
    client.publish("zigbee2mqtt/Loft", {"smoke": True})
    client.wait_for(FIRE_TOPIC)
    assert len(daemon.run_cli("history").stdout) < 100_000
    assert_history_replays(daemon, client, preset_house)


def test_acknowledging_a_drill_leaves_the_real_incident_alone(broker, start_daemon, house):
    client = broker.connect_client(FIRE_TOPIC, "edged/house/reply")
    daemon = start_daemon(broker, house)
    daemon.send_command("drill", "fire")
    drill_id = client.wait_for(FIRE_TOPIC).json["incident"]
    client.publish("house/smoke", "ON")
    incident = client.wait_for(FIRE_TOPIC, count=2).json["incident"]
    client.publish("edged/house/command", {"action": "ack", "alert": "fire", "incident": drill_id})
    assert "drill of fire" in client.wait_for("edged/house/reply").json["detail"]
    assert not daemon.get_status()["homes"]["house"]["alerts"]["fire"]["acknowledged"]
    client.publish("edged/house/command", {"action": "ack", "incident": incident})
    client.wait_for("edged/house/reply", count=2)
    stored = json.loads(daemon.run_cli("history").stdout.splitlines()[-1])["payload"]
    assert json.loads(stored) == {"action": "ack", "alert": "fire"}


def test_a_history_replays_after_the_clock_steps_back(broker, start_daemon, house, faults):
    require_backstop(house, 2)
    client = broker.connect_client(ALERTS_FILTER)
    daemon = start_daemon(broker, house, launcher=faults.launcher)
    client.publish("house/smoke", "ON")
    daemon.wait_for_messages(1)
    faults.set_faults(wall_ahead=-300)
    daemon.wait_for_event("clock_stepped")
    client.wait_for(FIRE_TOPIC)
    client.publish("house/smoke", "OFF")
    daemon.wait_for_messages(2)
    assert_history_replays(daemon, client, house)


def test_a_daemon_problem_becomes_an_advisory_that_survives_a_crash(
    start_broker, start_daemon, house, tmp_path
):
    broker, clock = start_broker("persistence true"), SimulatedClock(tmp_path)
    client = broker.connect_client("edged/house/advisories/+", client_id="subscriber")
    daemon = start_daemon(broker, house, launcher=clock.launcher)
    broker.stop()
    daemon.wait_for_event("broker_unreachable")
    for seconds in range(10, 100, 10):
        clock.jump_to(seconds)
        protection = daemon.get_status()["homes"]["house"]["protection"]
    assert protection["status"] == "unprotected"
    wait_until(lambda: daemon.get_status()["outbox"] == 1)
    daemon.send_command("drill", "fire")  # its reply waits for a commit
    daemon.kill()
    broker.start()
    daemon.start()
    trouble = client.wait_for("edged/house/advisories/trouble").json
    assert (trouble["title"], trouble["urgent"]) == ("The broker is unreachable", True)
    assert daemon.get_status()["homes"]["house"]["protection"]["status"] != "unprotected"


class SafetyBlockingProxy(TcpProxy):
    def transform_data(self, data):
        return b"\xff\x00" if data[0] == 0x10 and b"-safety" in data else data


def test_alarms_work_if_the_safety_session_cannot_connect(broker, start_daemon, house):
    client = broker.connect_client(FIRE_TOPIC)
    launcher = build_patched_launcher("edged.mqtt.session_pair.SAFETY_OUTAGE_SECONDS", 0)
    with SafetyBlockingProxy(broker.port) as proxy:
        daemon = start_daemon(proxy.url, house, launcher=launcher)
        client.publish("house/smoke", "ON")
        client.wait_for(FIRE_TOPIC)
        assert "-safety does not work" in daemon.wait_for_event("no_safety_session")["detail"]


def test_an_outage_is_a_suspected_loss_if_alarms_are_sent_at_qos_0(
    broker, start_daemon, house, faults
):
    daemon = start_daemon(broker, house, launcher=faults.launcher)
    broker.connect_client().publish("house/smoke", "OFF", qos=0)
    daemon.wait_for_messages(1)
    daemon.stop()
    faults.set_faults(uptime_ahead=60, wall_ahead=60)
    assert "QoS 0" in daemon.start().get_problems()["suspected_loss"]


def test_each_simulated_emergency_alerts_under_one_incident_id(tmp_path):
    assert EmergencySimulation(tmp_path, seed=0, emergency_count=2).run_emergencies() == [1, 1, 0]
