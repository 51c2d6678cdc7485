"""The words, icons and time formats that the templates use."""

import math
import time
from collections.abc import Mapping
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from edged.config.values import DAY, HOUR, MINUTE, format_probability
from edged.daemon.schemas import DaemonStatus
from edged.engine.payloads import SensorStatus
from edged.engine.times import parse_time
from edged.engine.wording import format_title

AUTHOR = "the web console"  # the `by` of its commands
METER_DECADE_COUNT = 6


class Badge(NamedTuple):
    """A state. The text and the icon each tell it apart, so the colour is never needed."""

    text: str
    tone: str  # ok, warn, danger, info or muted
    icon: str


PROTECTION_BADGES = {
    "ok": Badge("Protected", "ok", "shield-check"),
    "degraded": Badge("Reduced", "warn", "shield-alert"),
    "unprotected": Badge("Not protected", "danger", "shield-x"),
}
WAITING_BADGE = Badge("No report yet", "muted", "clock")
ENTRY_BADGES = {
    "incident": Badge("Incident", "danger", "siren"),
    "drill": Badge("Drill", "info", "bell-ring"),
    "below_threshold": Badge("No alert", "muted", "bell-off"),
    "trouble": Badge("Trouble", "warn", "triangle-alert"),
    "restored": Badge("Restored", "ok", "circle-check"),
}
CONDITION_BADGES = {
    "offline": Badge("Offline", "danger", "wifi-off"),
    "removed": Badge("Removed", "danger", "wifi-off"),
    "stale": Badge("Silent", "danger", "clock"),
    "never_received": Badge("Never reported", "danger", "clock"),
    "unknown": WAITING_BADGE,
    "bypassed": Badge("Bypassed", "warn", "circle-pause"),
    "low_battery": Badge("Low battery", "warn", "battery-low"),
    "tamper": Badge("Tampered with", "warn", "triangle-alert"),
    "fault": Badge("Device fault", "warn", "triangle-alert"),
}
KIND_ICONS = {
    "smoke": "alarm-smoke",
    "co": "wind",
    "gas": "fuel",
    "heat": "thermometer",
    "water": "droplets",
    "motion": "footprints",
    "contact": "door-closed",
    "glass": "app-window",
    "vibration": "vibrate",
    "camera": "cctv",
    "limit": "gauge",
    "inactivity": "clock",
}
ALERT_ICONS = {
    "fire": "flame",
    "carbon_monoxide": "wind",
    "gas_leak": "fuel",
    "leak": "droplets",
    "intruder": "footprints",
    "break_in": "door-open",
}
MODE_NAMES = {
    "disarmed": "Disarmed",
    "armed_home": "Armed home",
    "armed_night": "Armed night",
    "armed_away": "Armed away",
    "pending": "Entry delay",
}
_READING_WORDS = {  # for an alarm, and for a clear
    "smoke": ("Smoke", "Clear"),
    "heat": ("Hot", "Normal"),
    "water": ("Wet", "Dry"),
    "motion": ("Motion", "Still"),
    "camera": ("Activity", "Clear"),
    "contact": ("Open", "Closed"),
    "limit": ("Past its limit", "Normal"),
    "inactivity": ("No movement", "Normal"),
}


def format_name(name: str) -> str:
    return "Break-in" if name == "break_in" else format_title(name)


def format_sentence(text: str) -> str:
    """Capitalise `text`, unless it starts with a name or a path, and end it with a full stop."""
    if text.partition(" ")[0].isalpha() and not text.startswith("edged "):
        text = text[:1].upper() + text[1:]
    return text if text.endswith((".", "?")) else f"{text}."


def format_brief_probability(probability: float) -> str:
    is_off_scale = 0 < probability < 10.0**-METER_DECADE_COUNT
    return "under 0.0001%" if is_off_scale else format_probability(probability)


def name_source(daemon: DaemonStatus) -> str:
    return "the broker" if daemon["broker"].startswith(("mqtt", "ws")) else "Home Assistant"


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def replace_names(text: str, display_names: Mapping[str, str]) -> str:
    """Replace the name with which a command's reply starts."""
    name, separator, rest = text.partition(" ")
    return display_names.get(name, name) + separator + rest


def format_reading(kind: str | None, reading: str) -> str:
    alarm, clear = _READING_WORDS.get(kind or "", ("Alarm", "Clear"))
    return {"alarm": alarm, "clear": clear, "quiet": clear}.get(reading) or format_title(reading)


def get_sensor_badges(sensor: SensorStatus) -> list[Badge]:
    """Return the reading, unless it is out of date, and then each condition."""
    names = [name for name in sensor["conditions"] or [sensor["status"]] if name != "ok"]
    if "never_received" in names and "unknown" in names:
        names.remove("unknown")
    badges = [
        CONDITION_BADGES.get(name) or Badge(format_title(name), "danger", "triangle-alert")
        for name in names
    ]
    reading = format_reading(sensor["kind"], sensor["reading"])
    if sensor["reading"] == "alarm":
        is_routine = sensor["kind"] in ("motion", "contact", "camera")
        return [
            Badge(reading, *(("info", "activity") if is_routine else ("danger", "siren"))),
            *badges,
        ]
    return badges or [Badge(reading, "muted", "")]


def to_unix_time(value: float | str) -> float:
    return parse_time(value) if isinstance(value, str) else value


def format_age(value: float | str) -> str:
    seconds = time.time() - to_unix_time(value)
    for unit, size, minimum in (("days", DAY, 2), ("h", HOUR, 1), ("min", MINUTE, 1)):
        if seconds >= minimum * size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"


def format_clock(value: float | str, zone: tzinfo | None, with_seconds: bool = False) -> str:
    moment = datetime.fromtimestamp(to_unix_time(value), zone)
    return moment.strftime("%H:%M:%S" if with_seconds else "%H:%M")


def format_day(value: float | str, zone: tzinfo | None) -> str:
    day, today = datetime.fromtimestamp(to_unix_time(value), zone).date(), datetime.now(zone).date()
    names = {
        today + timedelta(days): name
        for days, name in enumerate(("Yesterday", "Today", "Tomorrow"), -1)
    }
    year = "" if abs(day - today).days < 300 else f" {day.year}"
    return names.get(day) or f"{day:%a} {day.day} {day:%b}{year}"


def format_factor(factor: float | None) -> str:
    """Describe a Bayes factor. JSON has null for an infinite one."""
    if factor is None or factor == math.inf:
        return "decisive"
    if factor <= 0:
        return "rules it out"
    ratio = max(factor, 1 / factor)
    if ratio < 1.05:
        return "no effect"
    size = f"{float(f'{ratio:.2g}'):,.0f}" if ratio >= 10 else f"{ratio:.1f}"
    return (
        f"{size}\N{MULTIPLICATION SIGN}\N{NO-BREAK SPACE}{'more' if factor > 1 else 'less'} likely"
    )


def to_meter_percent(probability: float | None) -> float:
    """Return the position of `probability` on a logarithmic scale from one in a million to one."""
    decades = math.log10(max(probability or 0.0, 10.0**-METER_DECADE_COUNT))
    return round(100 * (1 + decades / METER_DECADE_COUNT), 1)
