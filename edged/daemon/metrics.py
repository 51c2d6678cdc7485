"""Prometheus metrics, built from the daemon's status at each scrape. Imported only if enabled."""

import asyncio
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from edged.daemon.control_api import ControlApi
from edged.daemon.schemas import DaemonStatus, RunningHomeStatus

PROTECTION_VALUES = {"ok": 2, "degraded": 1, "unprotected": 0}
# Status key -> help text.
DAEMON_GAUGES = {
    "online": "1 while the daemon is connected and subscribed",
    "durable": "1 while changes are written to the disk",
    "outbox": "Alerts that the broker has not yet accepted",
}
DAEMON_COUNTERS = {
    "messages": "Messages received",
    "alerts": "Alerts raised",
    "commits": "Commits to the store",
    "connections": "Connections to the broker",
    "thinned": "Messages dropped in a flood",
    "dropped_alerts": "Alerts dropped from a full outbox",
}
ALERT_GAUGES = {
    "posterior": "The probability of the alert's event",
    "threshold": "The probability at which an incident opens",
    "active": "1 while an incident is open",
    "acknowledged": "1 while its reminders are stopped",
    "silenced": "1 while it is silenced",
}


def serve_metrics(host: str, port: int, api: ControlApi) -> None:
    """Serve on separate threads, so that a scrape never delays an alarm."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(StatusCollector(api))
    start_http_server(port, host, registry)


class StatusCollector(Collector):
    def __init__(self, api: ControlApi) -> None:
        self._api = api
        self._loop = asyncio.get_running_loop()

    def collect(self) -> Iterator[Metric]:
        status = asyncio.run_coroutine_threadsafe(self._api.get_status(), self._loop).result()
        yield from _build_protection_metrics(status["homes"])
        yield from _build_daemon_metrics(status)
        yield from _build_alert_metrics(status["homes"])
        yield from _build_sensor_metrics(status["homes"])


def _build_protection_metrics(homes: Mapping[str, RunningHomeStatus]) -> Iterator[Metric]:
    help_text, labels = "2 if protected, 1 if degraded, 0 if unprotected", ["home", "alert"]
    by_home = GaugeMetricFamily("edged_home_protection", help_text, labels=["home"])
    by_alert = GaugeMetricFamily("edged_alert_protection", help_text, labels=labels)
    reasons = GaugeMetricFamily(
        "edged_alert_protection_reason",
        "1, with a reason for reduced protection as a label",
        labels=[*labels, "reason"],
    )
    for home, status in homes.items():
        by_home.add_metric([home], PROTECTION_VALUES[status["protection"]["status"]])
        for name, protection in status["protection"]["alerts"].items():
            by_alert.add_metric([home, name], PROTECTION_VALUES[protection["status"]])
            for reason in dict.fromkeys(protection["reasons"]):
                reasons.add_metric([home, name, reason], 1)
    yield from (by_home, by_alert, reasons)


def _build_daemon_metrics(status: DaemonStatus) -> Iterator[Metric]:
    yield InfoMetricFamily("edged", "The running version", {"version": status["version"]})
    yield GaugeMetricFamily("edged_problems", "Problems in edged status", len(status["problems"]))
    values: Mapping[str, Any] = {**status, **status["counters"]}
    for key, help_text in DAEMON_GAUGES.items():
        yield GaugeMetricFamily(f"edged_{key}", help_text, values[key])
    for key, help_text in DAEMON_COUNTERS.items():
        yield CounterMetricFamily(f"edged_{key}", help_text, values[key])


def _build_alert_metrics(homes: Mapping[str, RunningHomeStatus]) -> Iterator[Metric]:
    for key, help_text in ALERT_GAUGES.items():
        family = GaugeMetricFamily(f"edged_alert_{key}", help_text, labels=["home", "alert"])
        for home, status in homes.items():
            for name, alert in status["alerts"].items():
                values: Mapping[str, Any] = alert
                family.add_metric([home, name], values[key])
        yield family


def _build_sensor_metrics(homes: Mapping[str, RunningHomeStatus]) -> Iterator[Metric]:
    labels = ["home", "sensor"]
    health = GaugeMetricFamily(
        "edged_sensor_status", "1, with the sensor's health as a label", labels=[*labels, "status"]
    )
    alarm = GaugeMetricFamily("edged_sensor_alarm", "1 while it reads alarm", labels=labels)
    bypassed = GaugeMetricFamily("edged_sensor_bypassed", "1 while it is bypassed", labels=labels)
    battery = GaugeMetricFamily("edged_sensor_battery_percent", "Its battery level", labels=labels)
    unreadable = CounterMetricFamily(
        "edged_sensor_unreadable", "Payloads that could not be decoded", labels=labels
    )
    for home, status in homes.items():
        for name, sensor in status["sensors"].items():
            health.add_metric([home, name, sensor["status"]], 1)
            alarm.add_metric([home, name], sensor["reading"] == "alarm")
            bypassed.add_metric([home, name], sensor["bypassed_until"] is not None)
            if sensor["battery"] is not None:
                battery.add_metric([home, name], sensor["battery"])
            unreadable.add_metric([home, name], sensor["unreadable"])
    yield from (health, alarm, bypassed, battery, unreadable)
