"""Set SCREENSHOT_DIRECTORY to keep a picture of every state that `inspect_page` sees."""

import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from playwright.sync_api import expect, sync_playwright

from edged.config.load import parse_home
from edged.demo import web_scenes
from edged.demo.web_history import CYCLE_DAYS, generate_messages, write_history
from tests.support.broker import Client, Daemon
from tests.support.notification_servers import WebhookServer
from tests.support.web_console import DESKTOP, PHONE, WebConsole, launch_chromium

DEMO_HOME = parse_home(web_scenes.read_home_text())
FIND_LAYOUT_FAULTS = """(iconNames) => {
  const faults = [];
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  for (const element of document.querySelectorAll("a, button, input, select, textarea")) {
    const name = element.ariaLabel || element.labels?.[0]?.textContent || element.textContent;
    if (element.type !== "hidden" && !name.trim()) faults.push(`no name: ${element.outerHTML}`);
  }
  for (const use of document.querySelectorAll("use")) {
    const name = use.getAttribute("href").split("#")[1];
    if (!iconNames.includes(name)) faults.push(`no icon: ${name}`);
  }
  return faults;
}"""

expect.set_options(timeout=12_000)


class Site(NamedTuple):
    """The demo's house with four weeks of history, on a real broker, daemon and console."""

    path: Path
    daemon: Daemon
    console: WebConsole
    client: Client
    webhook: WebhookServer

    def publish(self, sensor, value):
        self.client.publish(*web_scenes.build_message(DEMO_HOME, sensor, value))


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def demo_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "edged.db"
    write_history(path, DEMO_HOME, generate_messages(DEMO_HOME, CYCLE_DAYS, time.time()))
    return path


@pytest.fixture
def start_console(tmp_path):
    """start_console(state_dir, *options) returns a running WebConsole."""
    consoles = []

    def start(state_dir, *options, **settings):
        consoles.append(
            WebConsole(tmp_path / f"web{len(consoles)}", state_dir, *options, **settings)
        )
        return consoles[-1].start()

    yield start
    for console in consoles:
        console.kill()
        assert console.log.partition("Traceback")[2].splitlines()[-8:] == []


@pytest.fixture
def site(tmp_path, broker, start_daemon, start_console, demo_store, webhook):
    (path := tmp_path / "homes/demo.yaml").parent.mkdir()
    path.write_text(web_scenes.read_home_text())
    for name in DEMO_HOME.recipients:
        path.with_name(name).write_text(webhook.get_url(f"/{name}"))
    (state_dir := tmp_path / "daemon0/state").mkdir(parents=True)
    shutil.copy(demo_store, state_dir)
    daemon = start_daemon(broker, path, wait=False)
    console = start_console(state_dir, "--config-dir", path.parent, prefix="/edged")
    console.log_in()
    daemon.wait_for_event("online")
    site = Site(path, daemon, console, broker.connect_client("edged/demo/alerts/#"), webhook)
    for _, name, value in web_scenes.list_idle_steps(DEMO_HOME):
        site.publish(name, value)
    daemon.wait_for_messages(len(DEMO_HOME.sensors))
    return site


@pytest.fixture
def open_page(browser):
    """open_page(console, path) returns a page on a phone, and fails the test on a script error,
    a breach of the content security policy, or a request to another origin."""
    contexts, faults = [], []

    def open_path(console, path):
        contexts.append(context := console.create_browser_context(browser, PHONE))
        context.on("weberror", lambda error: faults.append(error.error.message))
        context.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        context.on("request", lambda r: r.url.startswith(console.url) or faults.append(r.url))
        page = context.new_page()
        page.goto(console.url + path)
        return page

    yield open_path
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="session")
def inspect_page():
    """inspect_page(page, name) checks the present state at both widths."""
    from edged.web.rendering import STATIC_DIRECTORY

    sprite = (STATIC_DIRECTORY / "vendor/icons.svg").read_text()
    icon_names = [part.partition('"')[0] for part in sprite.split('id="')[1:]]
    directory = os.environ.get("SCREENSHOT_DIRECTORY")

    def inspect(page, name):
        for device, viewport in (("desktop", DESKTOP), ("phone", PHONE)):
            page.set_viewport_size(viewport)
            page.evaluate("() => new Promise(requestAnimationFrame)")  # the chart is redrawn
            assert page.evaluate(FIND_LAYOUT_FAULTS, icon_names) == [], (name, device)
            for scheme in ("dark", "light") if directory else ():
                page.emulate_media(color_scheme=scheme)
                height = min(2400, page.evaluate("document.documentElement.scrollHeight"))
                if not page.locator("dialog[open]").count():
                    page.set_viewport_size(viewport | {"height": height})
                page.screenshot(path=f"{directory}/{name}-{device}-{scheme}.png")
                page.set_viewport_size(viewport)

    return inspect
