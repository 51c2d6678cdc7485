"""The daemon, a real broker, and real servers that receive its notifications."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from edged.daemon import client as control_client
from edged.storage.database import read_snapshot
from tests.support.broker import wait_until
from tests.support.fault_injection import build_patched_launcher
from tests.support.notification_servers import UNLIMITED, NtfyServer

VALVE = """
actions:
  valve:
    {alerts: fire, topic: valve/set, payload: 'OFF', on_close: 'ON',
     verify: {topic: valve, field: state, equals: 'OFF', within: 1h}}
"""


def read_responses(daemon):
    records = control_client.open_history(daemon.state_dir).read_responses("house")
    return [(record["type"], record["name"], record["status"]) for record in records]


def get_worker(daemon):
    return wait_until(psutil.Process(daemon.process.pid).children, "the worker")[0]


def get_fire_state(daemon):
    return daemon.get_status()["homes"]["house"]["alerts"]["fire"]


def resolve_fire(daemon, client):
    client.publish("house/smoke", "OFF")
    sensors = lambda: daemon.get_status()["homes"]["house"]["sensors"]  # noqa: E731
    wait_until(lambda: sensors()["smoke"]["reading"] == "clear")
    daemon.send_command("resolve", "fire")


def test_a_fire_is_loud_escalates_and_is_acknowledged_from_the_phone(
    broker, start_daemon, write_home, ntfy
):
    neighbour = {"url": ntfy.get_url("neighbour"), "after": "1s", "name": "Sam"}
    daemon = start_daemon(broker, write_home(owner=ntfy.get_url("owner"), neighbour=neighbour))
    client = broker.connect_client()
    client.publish("house/smoke", "ON")
    alert = ntfy.wait_for("owner")
    assert (alert["title"], alert["priority"]) == ("Fire alarm: Smoke (house)", 5)
    assert "icon" not in alert
    escalation = ntfy.wait_for("neighbour")
    assert "Nobody has acknowledged" in escalation["message"]
    ntfy.press_button(escalation, "Acknowledge")
    for topic in ("owner", "neighbour"):
        assert ntfy.wait_for(topic, "Acknowledged")["message"] == "Acknowledged by Sam."
    assert get_fire_state(daemon)["acknowledged"]
    resolve_fire(daemon, client)
    for topic in ("owner", "neighbour"):
        assert ntfy.wait_for(topic, "over").get("priority", 3) == 3
    expected = {
        ("notification", "neighbour", "delivered"),
        ("acknowledgement", "Sam", "acknowledged"),
    }
    assert expected <= set(read_responses(daemon))


def test_a_token_works_once_for_its_own_incident_and_for_nothing_else(
    broker, start_daemon, write_home, ntfy
):
    daemon = start_daemon(broker, write_home(owner=ntfy.get_url("owner")))
    client = broker.connect_client()
    client.publish("house/smoke", "ON")
    old_alert = ntfy.wait_for("owner")
    resolve_fire(daemon, client)
    client.publish("house/attic", "ON")
    wait_until(lambda: len(ntfy.get_messages("owner")) >= 2 and get_fire_state(daemon)["active"])
    alert = ntfy.wait_for("owner", "Attic")
    url, token = alert["actions"][0]["url"], alert["actions"][0]["body"].split()[1]
    for label in ("Acknowledge", "False alarm"):
        ntfy.press_button(old_alert, label)
    for text in ("resolve TOKEN", "silence TOKEN", "disarm TOKEN", "ack TOKEN0", "ack é", "ack"):
        ntfy.post(url, text.replace("TOKEN", token))
    daemon.send_command("drill", "fire")
    ntfy.press_button(ntfy.wait_for("owner", "Drill"), "Acknowledge")
    ntfy.wait_for("owner", "Acknowledged: Drill")  # so the earlier replies have been read
    state = get_fire_state(daemon)
    assert (state["active"], state["acknowledged"], state["silenced"]) == (True, False, False)
    ntfy.press_button(alert, "False alarm")
    ntfy.wait_for("owner", "Marked false")
    daemon.stop()
    daemon.start().send_command("drill", "burglar")
    ntfy.press_button(ntfy.wait_for("owner", "Drill: Burglar"), "Acknowledge")
    ntfy.wait_for("owner", "Acknowledged: Drill: Burglar")
    labels = control_client.open_history(daemon.state_dir).read_labels("house")
    assert [label.cause for label in labels] == ["not fire"]


def test_a_button_pressed_while_edged_is_down_takes_effect(broker, start_daemon, write_home, ntfy):
    daemon = start_daemon(broker, write_home(owner=ntfy.get_url("owner")))
    broker.connect_client().publish("house/smoke", "ON")
    alert = ntfy.wait_for("owner")
    daemon.stop()
    ntfy.press_button(alert, "Acknowledge")
    daemon.start()
    wait_until(lambda: get_fire_state(daemon)["acknowledged"])


def test_after_an_outage_and_a_kill_the_recipient_gets_the_present_state(
    broker, start_daemon, write_home, ntfy
):
    ntfy.stop()
    daemon = start_daemon(broker, write_home(owner=ntfy.get_url("owner")))
    client = broker.connect_client()
    client.publish("house/smoke", "ON")
    assert "cannot be reached" in daemon.wait_for_event("recipient_failing")["detail"]
    resolve_fire(daemon, client)
    worker = get_worker(daemon)
    daemon.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    broker.stop()
    ntfy.start()
    daemon.start(wait=False).wait_for_event("notified")
    (message,) = ntfy.get_messages("owner")
    assert (message["title"], message["priority"]) == ("Fire alert over (house)", 5)
    assert "could not be delivered earlier: Fire alarm: Smoke" in message["message"]
    daemon.stop()
    assert read_snapshot(daemon.state_dir / "edged.db").notifications == []


def test_an_incident_escalates_while_the_broker_is_down(broker, start_daemon, write_home, webhook):
    neighbour = {"url": webhook.get_url("/neighbour"), "after": "2s"}
    daemon = start_daemon(broker, write_home(neighbour=neighbour))
    broker.connect_client().publish("house/smoke", "ON")
    daemon.wait_for_event("alert")
    broker.kill()
    assert webhook.wait_for("/neighbour")["kind"] == "escalation"


def test_failing_services_are_retried_and_delay_no_other(broker, start_daemon, write_home, webhook):
    webhook.statuses = {"/s3cret-a": None, "/s3cret-b": 401, "/s3cret-c": 429, "/s3cret-d": 500}
    recipients = {path[-1]: webhook.get_url(path) for path in webhook.statuses}
    recipients["a"] += "?rto=3"
    home = write_home(**recipients, working=webhook.get_url("/working"), invalid="nosuch://s3cret")
    daemon = start_daemon(broker, home, options=["--log-level", "debug"])
    client = broker.connect_client("#")
    client.publish("house/smoke", "ON")
    assert webhook.wait_for("/working")["urgency"] == "critical"
    for path, status in webhook.statuses.items():
        webhook.wait_for(path, status, count=2)
    status = daemon.get_status()
    details = sorted(p["detail"] for p in status["problems"] if p["kind"] == "recipient_failing")
    expected = ["not answer in time", "HTTP 401", "HTTP 429", "HTTP 500", "not accept its URL"]
    assert all(text in detail for text, detail in zip(expected, details, strict=True))
    assert "Cannot notify B" in status["homes"]["house"]["protection"]["reasons"]
    webhook.statuses = {}
    identifiers = {webhook.wait_for(f"/s3cret-{name}")["incident"] for name in "abcd"}
    assert identifiers == {get_fire_state(daemon)["incident"]}
    wait_until(lambda: len(daemon.get_status()["problems"]) == 1)
    assert read_responses(daemon).count(("notification", "d", "failed")) == 1
    daemon.stop()
    history = list(control_client.open_history(daemon.state_dir).read_responses("house"))
    stored = read_snapshot(daemon.state_dir / "edged.db")
    assert "s3cret" not in f"{daemon.log} {status} {client.messages} {history} {stored}"


def test_a_real_ntfy_that_refuses_a_login_or_limits_the_rate(
    broker, start_daemon, write_home, tmp_path
):
    denying = (*UNLIMITED, "--auth-file", str(tmp_path / "auth.db"))
    with (
        NtfyServer(tmp_path / "denying", denying) as first,
        NtfyServer(tmp_path / "limiting", ("--visitor-message-daily-limit", "1")) as second,
    ):
        second.post(f"{second.base_url}/other", "uses up the quota")
        home = write_home(a=first.get_url("s3cret", "user:s3cret@"), b=second.get_url("s3cret"))
        daemon = start_daemon(broker, home)
        daemon.send_command("drill", "fire")
        daemon.wait_for_event("recipient_failing", count=2)
        assert "HTTP 401" in daemon.wait_for_event("replies_unavailable")["detail"]
        details = sorted(event["detail"] for event in daemon.get_events("recipient_failing"))
        assert ("HTTP 401" in details[0], "HTTP 429" in details[1]) == (True, True)
        assert "s3cret" not in daemon.log


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_worker_that_dies_or_stalls_is_replaced(
    broker, start_daemon, write_home, webhook, signal_number
):
    launcher = build_patched_launcher("edged.notify.apprise_transport.ACCEPT_TIMEOUT_SECONDS", 1.0)
    daemon = start_daemon(broker, write_home(owner=webhook.get_url("/owner")), launcher=launcher)
    daemon.send_command("drill", "fire")
    daemon.wait_for_event("notified")
    get_worker(daemon).send_signal(signal_number)
    client = broker.connect_client("edged/house/alerts/fire")
    client.publish("house/smoke", "ON")
    assert client.wait_for("edged/house/alerts/fire").json["reason"] == "threshold"
    assert "drill" not in webhook.wait_for("/owner", count=2)


def test_email_is_retried_and_keeps_names_as_text(broker, start_daemon, write_home, smtp):
    home = write_home(owner=smtp.url)
    name = "<b>Zoë</b> & Bcc: x@example.org"
    home.write_text(home.read_text().replace("kind: smoke,", f"kind: smoke, name: '{name}',"))
    smtp.response = "451 Try again later"
    daemon = start_daemon(broker, home)
    broker.connect_client().publish("house/smoke", "ON")
    daemon.wait_for_event("recipient_failing")
    smtp.response = "250 OK"
    (message,) = wait_until(lambda: smtp.messages)
    assert (message["Subject"], message["X-Priority"]) == (f"Fire alarm: {name} (house)", "1")
    assert message["Bcc"] is None
    if html := message.get_body(["html"]):
        assert "<b>" not in html.get_content()
    assert name in " ".join(message.get_body(["plain"]).get_content().split())


def test_an_action_is_sent_verbatim_once_despite_a_kill(broker, start_daemon, write_home):
    daemon = start_daemon(broker, write_home(VALVE))
    client = broker.connect_client("valve/set")
    client.publish("house/smoke", "ON")
    client.wait_for("valve/set")
    wait_until(lambda: daemon.get_status()["outbox"] == 0 and read_responses(daemon))
    daemon.kill()
    client.publish("valve", {"state": "OFF"})
    daemon.start()
    wait_until(lambda: ("action", "valve", "verified") in read_responses(daemon))
    resolve_fire(daemon, client)
    client.wait_for("valve/set", count=2)
    assert [(m.text, m.retain) for m in client.messages] == [("OFF", False), ("ON", False)]
    assert psutil.Process(daemon.process.pid).children() == []


def test_a_reload_starts_and_stops_the_worker_and_rereads_url_files(
    broker, start_daemon, write_home, webhook
):
    daemon = start_daemon(broker, write_home())
    assert psutil.Process(daemon.process.pid).children() == []
    home = write_home(owner={"url_file": "secrets/owner"})
    daemon.reload()
    assert "No such file" in daemon.wait_for_event("recipient_failing")["detail"]
    daemon.send_command("drill", "fire")
    (home.parent / "secrets").mkdir()
    (home.parent / "secrets/owner").write_text(f"\ufeff# Mine\r\n {webhook.get_url('/owner')}\r\n")
    daemon.reload()
    assert webhook.wait_for("/owner")["drill"] == "true"
    wait_until(lambda: not daemon.get_problems())
    write_home()
    daemon.reload()
    wait_until(lambda: not psutil.Process(daemon.process.pid).children())


def test_a_url_comes_from_a_systemd_credential(broker, start_daemon, write_home, webhook, tmp_path):
    (tmp_path / "secrets_owner").write_text(webhook.get_url("/owner"))
    home = write_home(owner={"url_file": "../secrets/owner"})
    daemon = start_daemon(broker, home, env={"CREDENTIALS_DIRECTORY": str(tmp_path)})
    daemon.send_command("drill", "fire")
    assert webhook.wait_for("/owner")["title"] == "Drill: Fire (house)"


def test_the_heartbeat_stops_while_edged_cannot_receive_or_notify(
    broker, start_daemon, write_home, webhook
):
    def is_silent():
        count = len(webhook.get_bodies("/s3cret"))
        with pytest.raises(TimeoutError):
            wait_until(lambda: len(webhook.get_bodies("/s3cret")) > count + 1, timeout=0.6)
        return True

    launcher = build_patched_launcher("edged.notify.heartbeat.INTERVAL_SECONDS", 0.1)
    home = write_home(owner=webhook.get_url("/owner"))
    environment = {"EDGED_HEARTBEAT_URL": f"http://{webhook.address}/s3cret"}
    daemon = start_daemon(broker, home, launcher=launcher, env=environment)
    webhook.wait_for("/s3cret", count=2)
    webhook.statuses = {"/owner": 500}
    daemon.send_command("drill", "fire")
    daemon.wait_for_event("recipient_failing")
    assert is_silent()
    webhook.statuses = {"/s3cret": 404}
    assert "HTTP 404" in daemon.wait_for_event("heartbeat_failing")["detail"]
    webhook.statuses = {}
    broker.kill()
    wait_until(lambda: not daemon.get_status()["online"])
    assert is_silent()
    assert "s3cret" not in daemon.log


def test_the_daemon_itself_never_imports_apprise():
    code = "import sys, edged.daemon.service; print([m for m in sys.modules if 'notif' in m]);"
    code += "import edged.daemon.notification_service; print('apprise' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert (json.loads(output[0]), output[1]) == ([], "False")
