"""Each screen in Chromium, as a household uses it. Starting a site is slow, so a test is a tour."""

import re
import signal
import time
from itertools import accumulate

from playwright.sync_api import expect

from edged.config.load import load_home
from edged.config.panel_code import hash_code
from edged.demo import web_scenes
from edged.demo.web_history import write_history
from edged.engine.messages import Message
from tests.support.web_console import PASSWORD
from tests.support.zigbee_fixtures import build_device_list


def click(page, name, role="button"):
    page.get_by_role(role, name=name).locator("visible=true").first.click()


def open_tab(page, name):
    page.get_by_label("Screens").get_by_role("link", name=name, exact=True).click()


def expect_text(page, text):
    expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()


def expect_no_claim_of_protection(page):
    expect(page.get_by_text(re.compile(r"^Protected$")).locator("visible=true")).to_have_count(0)


def test_alarm_is_shown_acknowledged_explained_and_labelled(site, open_page, inspect_page):
    site.console.cookie = ""
    page = open_page(site.console, "/homes/demo")
    page.keyboard.type("a wrong password\n")
    expect_text(page, "That password is wrong.")
    inspect_page(page, "login")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect_text(page, "All 12 sensors are working.")
    page.locator("#alert-fire summary").click()
    inspect_page(page, "home")

    site.publish("kitchen_smoke", True)
    expect_text(page, "Check Kitchen smoke")
    expect_text(page, "The threshold is 5%")  # a refresh leaves it open
    inspect_page(page, "home-unconfirmed")
    for temperature in (60.0, 70.0):
        site.publish("kitchen_heat", temperature)
    expect(page.locator("#alarm-fire h1")).to_contain_text("Fire alarm: Kitchen")
    expect(page).to_have_title(re.compile("^Alarm"))
    inspect_page(page, "home-alarm")
    page.get_by_role("button", name="Acknowledge").focus()
    page.keyboard.press("Enter")
    expect_text(page, "Acknowledged, still open")
    assert site.daemon.get_status()["homes"]["demo"]["alerts"]["fire"]["acknowledged"]
    inspect_page(page, "home-acknowledged")

    click(page, "See why", "link")
    expect(page.locator("#reasons")).to_contain_text("Kitchen thermometer")
    expect(page.locator("#responses")).to_contain_text("Sam was told")
    expect(page.locator("#responses")).to_contain_text("Acknowledged by the web console")
    expect(page.locator(".chart canvas")).to_be_visible()
    click(page, "Real")
    expect(page.get_by_role("button", name="Real")).to_have_attribute("aria-pressed", "true")
    inspect_page(page, "incident-open")
    assert site.daemon.run_cli("label", "--list").stdout.splitlines()[-1].endswith(",fire")

    click(page, "Log out")
    expect_text(page, "Log in to edged")


def test_history_is_reviewed(site, open_page, inspect_page):
    page = open_page(site.console, "/homes/demo/incidents")
    expect_text(page, "Yesterday")
    inspect_page(page, "timeline")
    click(page, "Unconfirmed alarm: Kitchen smoke", "link")
    expect_text(page, "A likelier cause was cooking")
    inspect_page(page, "advisory")

    open_tab(page, "Incidents")
    click(page, "To review", "link")
    click(page, "Fire alarm", "link")
    expect(page.locator(".chart canvas")).to_be_visible()
    inspect_page(page, "incident")
    click(page, "False alarm")
    expect_text(page, "Marked as a false alarm")
    page.goto(f"{site.console.url}/homes/demo/incidents?show=review")
    expect_text(page, "Nothing to review")
    inspect_page(page, "timeline-empty")

    page.goto(f"{site.console.url}/homes/demo/incidents/unknown")
    expect_text(page, "That incident is not in the history.")
    inspect_page(page, "not-found")


def test_suggestion_is_applied_and_reverted_after_a_false_label(
    tmp_path, broker, start_daemon, start_console, open_page, inspect_page
):
    path, state_dir = tmp_path / "demo.yaml", tmp_path / "daemon0/state"
    original = web_scenes.read_home_text().replace("pets: true", "").partition("recipients:")[0]
    path.write_text(original)
    home = load_home(path)
    steps = [*web_scenes.list_idle_steps(home), (1, web_scenes.COMMAND, web_scenes.ARM_AWAY)]
    label = {"action": "label", "alert": "intruder", "real": False}
    for index in range(5):  # a cat that the home file does not mention
        steps.append((86400 + 9000 * index, "lounge_motion", True))
        steps += [
            (20, "hall_motion", True),
            (40, "lounge_motion", False),
            (20, "hall_motion", False),
        ]
        steps += [(3600, web_scenes.COMMAND, label)] if index < 4 else [(3600, "sink", False)]
    times = accumulate((step[0] for step in steps), initial=time.time() - 8 * 86400)
    messages = [
        Message(unix_time, *web_scenes.build_message(home, *step[1:]))
        for unix_time, step in zip(list(times)[1:], steps, strict=True)
    ]
    write_history(state_dir / "edged.db", home, messages)
    daemon = start_daemon(broker, path, wait=False)
    console = start_console(state_dir)
    console.log_in()
    daemon.wait_for_event("online")
    page = open_page(console, "/homes/demo/incidents?show=review")
    click(page, "Intruder", "link")
    click(page, "False alarm")
    expect(page.get_by_role("button", name="Apply").first).to_be_visible()
    inspect_page(page, "suggestion")
    click(page, "Apply")
    expect_text(page, "Saved and applied.")
    assert load_home(path) != home
    click(page, "Revert")
    expect(page.get_by_role("button", name="Apply").first).to_be_visible()
    assert load_home(path) == home
    assert [event["changed"] for event in daemon.get_events("reloaded")] == [1, 1]


def test_sensors_are_bypassed_walk_tested_and_armed(site, open_page, inspect_page):
    text = site.path.read_text().replace("exit_delay: 5s", f"code_hash: {hash_code('1234')}")
    site.path.write_text(text)
    site.daemon.reload()
    site.daemon.wait_for_event("reloaded")
    page = open_page(site.console, "/homes/demo/sensors")
    site.publish("washer", "offline")
    site.publish("lounge_window", True)
    expect(page.locator("#sensor-washer")).to_contain_text("Offline")
    expect(page.locator("#sensor-lounge_window")).to_contain_text("Open")
    click(page, "Landing smoke")
    expect_text(page, "Bypass it")
    inspect_page(page, "sensor-sheet")
    click(page, "8 hours")
    expect(page.locator("#sensor-landing_smoke")).to_contain_text("Bypassed")
    expect(page.locator("#toast")).to_contain_text("Landing smoke bypassed for 8h")
    inspect_page(page, "sensors")

    click(page, "Start a walk test")
    expect_text(page, "0 of 12 tested")
    site.publish("hall_motion", True)
    expect(page.locator("#sensor-hall_motion")).to_contain_text("Tested")
    inspect_page(page, "walk-test")
    click(page, "Finish")
    expect_text(page, "The last walk test covered 1 of 12")

    open_tab(page, "Home")
    expect_text(page, "Protection is reduced")
    click(page, "Away")
    expect_text(page, "Leave within")
    inspect_page(page, "home-arming")
    click(page, "Disarm")
    page.get_by_label("Code").fill("9999")
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_contain_text("The code is wrong.")
    inspect_page(page, "code")
    page.get_by_label("Code").fill("1234")
    page.keyboard.press("Enter")
    expect(page.locator("#mode-Disarm")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("dialog")).to_be_hidden()


def test_what_if_and_editor(site, open_page, inspect_page):
    page = open_page(site.console, "/homes/demo/what-if")
    expect(page.locator("#result-fire")).to_contain_text("No alert")
    page.get_by_role("checkbox", name="Kitchen smoke").check()
    expect(page.locator("#result-fire")).to_contain_text("Alerts after 1 minute")
    page.get_by_role("radio", name="Away").check()
    expect(page.locator("#result-fire")).not_to_contain_text("Alerts after 1 minute")
    expect(page.locator(".heat-map .own")).to_have_count(1)
    page.reload()
    expect(page.get_by_role("radio", name="Away")).to_be_checked()
    inspect_page(page, "what-if")
    assert site.client.get_received() == []

    original = site.path.read_text()
    open_tab(page, "Set-up")
    click(page, "Edit the home file", "link")
    editor = page.get_by_label("The text of demo.yaml")
    editor.fill(original.replace("kind: co,", "kind: c0,"))
    line = next(n for n, text in enumerate(original.splitlines(), 1) if "kind: co," in text)
    expect(page.locator(".gutter .invalid").first).to_have_text(f"!{line}")
    inspect_page(page, "editor-invalid")

    edited = original.replace("backstop: 60s", "backstop: 5min")
    editor.fill(edited)
    click(page, "Review the change")
    expect_text(page, "This change reduces protection")
    expect(page.locator("#outcome li", has_text="No alert").first).to_contain_text("Landing")
    inspect_page(page, "editor-review")
    assert site.path.read_text() == original
    page.get_by_label("I accept").check()
    click(page, "Save and apply")
    expect_text(page, "Saved and applied.")
    assert site.path.read_text() == edited
    assert site.path.with_name("demo.yaml.previous").read_text() == original
    assert site.daemon.get_events("reloaded")[-1]["changed"] == 1

    site.path.write_text(original)
    editor.fill(edited + "# a comment\n")
    expect_text(page, "The file has changed since you opened it")
    inspect_page(page, "editor-conflict")


def test_no_page_claims_protection_without_a_live_daemon(site, broker, open_page, inspect_page):
    page = open_page(site.console, "/homes/demo")
    hero = page.locator("#protection h1")
    expect(hero).to_have_text("Protected")
    site.daemon.process.send_signal(signal.SIGSTOP)
    expect(hero).to_have_text("Not protected")
    site.daemon.process.send_signal(signal.SIGCONT)
    expect(hero).to_have_text("Protected")

    site.console.process.send_signal(signal.SIGSTOP)  # the connection stays open, and is silent
    expect_text(page, "No connection to the console")
    expect_no_claim_of_protection(page)
    inspect_page(page, "home-disconnected")
    site.console.kill()
    site.console.start()
    expect(hero).to_be_visible()  # the session has survived the restart

    broker.kill()
    expect_text(page, "edged cannot reach the broker")
    expect_no_claim_of_protection(page)
    inspect_page(page, "home-no-broker")
    site.daemon.kill()
    expect_text(page, "edged is not running")
    expect_no_claim_of_protection(page)
    inspect_page(page, "home-down")
    for tab in ("Incidents", "Sensors", "What if", "Set-up"):
        open_tab(page, tab)
        expect(page.locator("#banner")).to_contain_text("edged is not running")
        inspect_page(page, f"{tab.lower().replace(' ', '-')}-down")
    page.goto(f"{site.console.url}/homes")
    expect_text(page, "The homes' state is unknown")
    inspect_page(page, "homes-down")
    assert site.console.call_api("/homes").status == 503


def test_setup_from_no_home_file_to_a_delivered_drill(
    tmp_path, broker, start_daemon, start_console, ntfy, open_page, inspect_page
):
    homes, client = tmp_path / "homes", broker.connect_client()
    names = ["Kitchen smoke", "Hall motion", "Front door", "Cellar leak", "<b>Attic</b> smoke"]
    client.publish("zigbee2mqtt/bridge/devices", build_device_list(names), retain=True)
    options = "--config-dir", homes, "--broker", broker.url
    console = start_console(tmp_path / "daemon0/state", *options)
    console.log_in()
    page = open_page(console, "/")
    inspect_page(page, "setup-start")
    click(page, "Find devices")
    expect_text(page, "Listening to")
    inspect_page(page, "setup-listening")
    page.get_by_label("Room of <b>Attic</b> smoke").fill("loft")
    page.get_by_label("Kind of Cellar leak").select_option("gas")
    page.get_by_role("checkbox", name="Hall motion").uncheck()
    page.get_by_label("Name of the home").fill("Maple Road")
    inspect_page(page, "setup-devices")
    click(page, "Create the home")
    expect_text(page, "Waiting for edged")
    inspect_page(page, "setup-waiting")

    daemon = start_daemon(broker, homes)
    sensors = daemon.get_status()["homes"]["maple_road"]["sensors"].values()
    found = {sensor["name"]: (sensor["kind"], sensor["room"]) for sensor in sensors}
    assert found["<b>Attic</b> smoke"] == ("smoke", "loft")
    assert (found["Cellar leak"][0], len(found)) == ("gas", 4)
    expect_text(page, "Run a drill")
    click(page, "Add a recipient")
    page.get_by_label("Name").fill("Sam's phone")
    page.get_by_label("Server").fill(ntfy.base_url)
    topic = page.get_by_label("Subscribe to this topic").input_value()
    inspect_page(page, "setup-recipient")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#recipients")).to_contain_text("Sam's phone")
    click(page, "Run a drill")
    expect(page.locator("#drill")).to_contain_text("Sam's phone was told")
    ntfy.wait_for(topic, "Drill")
    inspect_page(page, "setup")
    assert topic not in page.content() + console.get("/homes/maple_road/file").text

    open_tab(page, "Home")
    expect_text(page, "Waiting for the sensors")
    inspect_page(page, "home-new")
    open_tab(page, "Sensors")
    expect_text(page, "<b>Attic</b> smoke")
    open_tab(page, "Set-up")
    click(page, "Find new devices", "link")
    expect(page.get_by_role("checkbox")).to_have_count(1)
    click(page, "Add the selected devices")
    expect(page.locator("#sensor-hall_motion")).to_be_visible()


def test_operator_sees_homes_that_need_attention_first(
    house, broker, start_daemon, start_console, open_page, inspect_page
):
    for index in range(44):
        text = house.read_text().replace("house/", f"flat{index}/")
        house.with_name(f"flat_{index}.yaml").write_text(text)
    client = broker.connect_client()
    for path in house.parent.glob("*.yaml"):
        for sensor in load_home(path).sensors.values():
            client.publish(sensor.topic[0], "off", retain=True)
    daemon = start_daemon(broker, house.parent)
    console = start_console(daemon.state_dir)
    console.log_in()
    page = open_page(console, "/")
    expect_text(page, "Page 1 of 2")
    console.call_api("/homes/flat_7/commands", {"action": "bypass", "sensor": "attic", "for": "1h"})
    broker.connect_client().publish("flat41/smoke", "on")
    rows = page.locator("li[id^=home-]")
    expect(rows.first).to_contain_text(re.compile("Flat 41.*Fire", re.S))
    expect(rows.nth(1)).to_contain_text(re.compile("Flat 7.*Reduced", re.S))
    inspect_page(page, "homes")
    page.get_by_label("Search").press_sequentially("flat 33")
    expect(rows).to_have_count(1)
    page.get_by_label("Search").press_sequentially("x")
    expect_text(page, "No home matches")
    inspect_page(page, "homes-empty")

    house.write_text("sensors: [")
    page.goto(f"{console.url}/homes/house/what-if")
    expect_text(page, "This page cannot be shown")
    inspect_page(page, "error")
    page.goto(f"{console.url}/homes/flat_2/incidents")
    expect_text(page, "Nothing here yet")
