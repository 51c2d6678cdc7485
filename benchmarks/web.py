"""The web console: alarm to screen, page times, the size of a first load, and alert latency."""

import argparse
import copy
import multiprocessing
import os
import re
import socket
import sqlite3
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.harness.table import (
    compute_percentile,
    format_target_result,
    format_value,
    print_machine,
    print_progress,
    print_table,
)
from edged.config.load import parse_home
from edged.demo import web_scenes
from edged.demo.web_history import generate_messages, write_history
from edged.storage.compression import compress_json, decompress_json
from edged.storage.history_reader import HistoryReader
from tests.support.broker import Broker, Daemon, wait_until
from tests.support.web_console import PHONE, WebConsole, launch_chromium

HOME_TEXT = web_scenes.read_home_text().partition("recipients:")[0]
HOME = parse_home(HOME_TEXT)
MAX_SCREEN_MS, MAX_PAGE_MS, MAX_FIRST_LOAD_KB = 250, 200, 150
BROWSER_COUNT = 20
# Resolves with the Unix time, in milliseconds, of the frame that shows the alarm.
WATCH_FOR_ALARM = """() => { window.shownAt = new Promise((resolve) => {
  new MutationObserver(() => {
    if (document.querySelector(".alarm")) requestAnimationFrame(() => resolve(Date.now()));
  }).observe(document.body, { childList: true, subtree: true });
}); }"""


def write_year(path, commits_per_day):
    """Store a simulated year, with further commits of single messages between its own."""
    write_history(path, HOME, generate_messages(HOME, 365, time.time()))
    topic, payload = web_scenes.build_message(HOME, "hall_motion", False)
    with closing(sqlite3.connect(path)) as connection, connection:
        rows = connection.execute("SELECT homes, packed FROM history ORDER BY number").fetchall()
        connection.execute("DELETE FROM history")
        for homes, packed in rows:
            last_time = decompress_json(packed)[-1][1]
            filler = compress_json([[HOME.name, last_time, 0, topic, payload.decode()]])
            values = [(homes, packed), *[(homes, filler)] * (365 * commits_per_day // len(rows))]
            connection.executemany("INSERT INTO history VALUES (NULL, ?, ?)", values)


@contextmanager
def start_site(directory, home_count):
    (homes := directory / "homes").mkdir(parents=True)
    (homes / "demo.yaml").write_text(HOME_TEXT)
    for index in range(1, home_count):
        text = HOME_TEXT.replace("home: demo", f"home: flat_{index}")
        (homes / f"flat_{index}.yaml").write_text(
            text.replace("topic: ", f"bridge: f{index}, topic: ").replace(
                "zigbee2mqtt/", f"f{index}/"
            )
        )
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(directory / "broker"))
        daemon = Daemon(directory / "daemon", broker.url, homes).start(wait=False)
        stack.callback(daemon.kill)
        daemon.wait_for_event("online", timeout=600)
        client = broker.connect_client("edged/demo/alerts/#")
        for _, name, value in web_scenes.list_idle_steps(HOME):
            client.publish(*web_scenes.build_message(HOME, name, value))
        console = stack.enter_context(WebConsole(directory / "web", daemon.state_dir))
        console.log_in()
        yield daemon, console, client


def raise_alarm(client):
    """Return the Unix time of publication, and the seconds until the alert came back."""
    count, published_at, start = len(client.get_received()), time.time(), time.monotonic()
    client.publish(*web_scenes.build_message(HOME, "boiler_co", True), wait=False)
    alerts = wait_until(lambda: client.get_received()[count:], "the alert")
    return published_at, alerts[0].received_at - start


def clear_alarm(client, console):
    client.publish(*web_scenes.build_message(HOME, "boiler_co", False))
    resolve = {"action": "resolve", "alert": "carbon_monoxide"}
    wait_until(lambda: console.call_api("/homes/demo/commands", resolve).status == 200)
    time.sleep(0.3)


def measure_screen_delays(browser, console, client, count):
    delays = []
    with closing(console.create_browser_context(browser, PHONE)) as context:
        page = context.new_page()
        page.goto(f"{console.url}/homes/demo")
        for _ in range(count):
            page.wait_for_selector("#protection")
            page.evaluate(WATCH_FOR_ALARM)
            published_at, _ = raise_alarm(client)
            delays.append(page.evaluate("window.shownAt") - published_at * 1000)
            clear_alarm(client, console)
    return delays


def measure_first_load_kb(browser, console, path):
    """Return the bytes received with an empty cache, headers included."""
    with closing(console.create_browser_context(browser, PHONE)) as context:
        page, requests = context.new_page(), []
        page.on("requestfinished", lambda request: requests.append(request))
        page.goto(console.url + path)
        page.wait_for_timeout(1500)
        sizes = [request.sizes() for request in list(requests)]
    return sum(size["responseBodySize"] + size["responseHeadersSize"] for size in sizes) / 1000


def measure_page(console, label, path, count):
    times = []
    for _ in range(count):
        start = time.perf_counter()
        reply = console.get(path, **{"Accept-Encoding": "gzip"})
        times.append((time.perf_counter() - start) * 1000)
        assert reply.status == 200, (path, reply.status)
    return times[0], statistics.median(times), label


def follow_events(console, has_connected):
    """Hold an event stream, and fetch Home on every change, as the page's script does."""
    with socket.create_connection(("127.0.0.1", console.port)) as connection:
        request = f"GET /events?home=demo HTTP/1.1\r\nHost: 127.0.0.1\r\nCookie: {console.cookie}"
        connection.sendall(f"{request}\r\n\r\n".encode())
        while chunk := connection.recv(4096):
            if b"change" in chunk:
                assert console.get("/homes/demo", **{"Accept-Encoding": "gzip"}).status == 200
                has_connected.release()


def run_simulated_browsers(console, has_connected):
    os.nice(19)  # they stand for other machines
    with ThreadPoolExecutor(BROWSER_COUNT) as executor:
        for _ in range(BROWSER_COUNT):
            executor.submit(follow_events, console, has_connected)


@contextmanager
def open_simulated_browsers(console):
    context = multiprocessing.get_context("spawn")
    has_connected, client = context.Semaphore(0), copy.copy(console)
    client.process = None
    process = context.Process(target=run_simulated_browsers, args=(client, has_connected))
    process.start()
    try:
        assert all(has_connected.acquire(timeout=120) for _ in range(BROWSER_COUNT))
        yield
    finally:
        process.kill()
        process.join()


def measure_alert_latencies(daemon, console, client, count):
    """Return the latencies in ms and the daemon's CPU ms per alarm, without and with browsers."""
    latencies, cpu_ms = {False: [], True: []}, {False: 0.0, True: 0.0}
    process = psutil.Process(daemon.process.pid)
    psutil.Process(console.process.pid).nice(os.nice(0) + 5)  # as its systemd unit does
    for has_browsers in (False, True, True, False):
        with ExitStack() as stack:
            if has_browsers:
                stack.enter_context(open_simulated_browsers(console))
            before = sum(process.cpu_times()[:2])
            for _ in range(count):
                latencies[has_browsers].append(raise_alarm(client)[1] * 1000)
                clear_alarm(client, console)
            cpu_ms[has_browsers] += (sum(process.cpu_times()[:2]) - before) * 500 / count
    return latencies, cpu_ms


def print_pages(title, results):
    rows = [
        [
            label,
            format_value(first, "ms"),
            format_value(median, "ms"),
            format_target_result(max(first, median) <= MAX_PAGE_MS),
        ]
        for first, median, label in results
    ]
    print_table(title, ["Page", "First", "Median", f"Within {MAX_PAGE_MS} ms"], rows)


def print_screen_delays(title, delays):
    p50, worst = statistics.median(delays), max(delays)
    row = [
        format_value(p50, "ms"),
        format_value(worst, "ms"),
        format_target_result(worst <= MAX_SCREEN_MS),
    ]
    print_table(title, ["Median", "Worst", f"Within {MAX_SCREEN_MS} ms"], [row])


def run_one_home(directory, browser, args):
    print_progress("simulating a year")
    write_year(store := directory / "daemon/state/edged.db", args.commits_per_day)
    commit_count = len(HistoryReader(store).get_commit_range())
    with start_site(directory, 1) as (daemon, console, client):
        start = time.monotonic()
        while not console.call_api("/homes/demo/incidents").json["complete"]:
            time.sleep(0.5)
        process = psutil.Process(console.process.pid)
        print(
            f"\n{commit_count:,} commits ({store.stat().st_size / 1e6:.0f} MB) were indexed "
            f"{time.monotonic() - start:.1f} s after the login. The console had used "
            f"{sum(process.cpu_times()[:2]):.1f} s of CPU and "
            f"{process.memory_info().rss >> 20} MiB."
        )
        page = console.get("/homes/demo/incidents?show=incidents&page=2").text
        incident = re.findall(r'href="(/homes/demo/incidents/[^"]+)"', page)[-1]
        paths = {
            "Home": "/homes/demo",
            "Incidents": "/homes/demo/incidents",
            "An old incident": incident,
            "Its chart, which loads separately": f"{incident}/trace",
            "Sensors": "/homes/demo/sensors",
            "What if": "/homes/demo/what-if?v.kitchen_smoke=alarm",
            "Set-up": "/homes/demo/setup",
            "Editor": "/homes/demo/file",
        }
        results = [measure_page(console, *item, args.count) for item in paths.items()]
        print_pages("One home with a year of history", results)
        rows = []
        for label in ("Home", "An old incident"):
            size = measure_first_load_kb(browser, console, paths[label])
            rows.append(
                [label, format_value(size, "kB"), format_target_result(size < MAX_FIRST_LOAD_KB)]
            )
        print_table("First load", ["Page", "Size", f"Under {MAX_FIRST_LOAD_KB} kB"], rows)
        print_screen_delays(
            "Alarm to screen", measure_screen_delays(browser, console, client, args.count)
        )
        latencies, cpu_ms = measure_alert_latencies(daemon, console, client, args.count)
        rows = [
            [
                str(BROWSER_COUNT * has_browsers),
                *(format_value(compute_percentile(values, p), "ms") for p in (0.1, 0.5, 0.9)),
                format_value(cpu_ms[has_browsers], "ms"),
            ]
            for has_browsers, values in latencies.items()
        ]
        header = ["Browsers", "p10", "Median", "p90", "Daemon CPU per incident"]
        print_table("Alarm to alert", header, rows)


def run_many_homes(directory, browser, args):
    print_progress(f"starting {args.homes:,} homes")
    with start_site(directory, args.homes) as (_, console, client):
        paths = {"Homes": "/homes", "Search": "/homes?q=flat+77", "Home": "/homes/demo"}
        results = [measure_page(console, *item, args.count) for item in paths.items()]
        print_pages(f"{args.homes:,} homes", results)
        delays = measure_screen_delays(browser, console, client, args.count)
        print_screen_delays(f"Alarm to screen, with {args.homes:,} homes", delays)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20, help="samples of each measurement")
    parser.add_argument("--commits-per-day", type=int, default=2000, help="in the year of history")
    parser.add_argument("--homes", type=int, default=1000)
    parser.add_argument("--only", choices=["one", "many"])
    args = parser.parse_args()
    print_machine()
    with (
        TemporaryDirectory() as directory,
        sync_playwright() as playwright,
        closing(launch_chromium(playwright)) as browser,
    ):
        for name, run in (("one", run_one_home), ("many", run_many_homes)):
            if args.only in (None, name):
                run(Path(directory, name), browser, args)


if __name__ == "__main__":
    main()
