"""Formats the daemon's status as lines of text, with what needs attention first."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from edged.cli.styles import Line, Tone, escape_control_characters
from edged.cli.text_table import format_table
from edged.config.panel_modes import DISARMED
from edged.config.values import format_duration, format_probability
from edged.daemon.schemas import DaemonStatus, HomeSummary, RunningHomeStatus
from edged.engine.payloads import AlertProtection, AlertStatus, ChannelStatus, ProtectionLevel

MAX_CELL_WIDTH = 40
# The overview lists every home that needs attention, and others up to this many rows.
MIN_OVERVIEW_ROW_COUNT = 20

Row = tuple[Tone, list[str]]

_PROTECTION_STYLES: dict[ProtectionLevel, tuple[Tone, str]] = {
    "ok": ("plain", "protected"),
    "degraded": ("warning", "DEGRADED"),
    "unprotected": ("alert", "UNPROTECTED"),
}


def format_status(status: DaemonStatus, now: float) -> list[Line]:
    lines = list(_format_daemon(status))
    for name, home in status["homes"].items():
        lines += _format_home(name, home, now)
    return _escape_lines(lines)


def format_overview(status: DaemonStatus, summaries: Mapping[str, HomeSummary]) -> list[Line]:
    """`summaries` has the homes that need attention first."""
    rows = [_build_home_row(*item) for item in summaries.items()]
    attention_count = sum(tone != "plain" for tone, _ in rows)
    listed = rows[: max(attention_count, MIN_OVERVIEW_ROW_COUNT)]
    heading = f"{len(rows):,} homes. Needing attention: {attention_count:,}."
    lines = [
        *_format_daemon(status),
        Line("plain", f"{heading} See one in full with --home NAME."),
        *_format_rows(["HOME", "PROTECTION", "OPEN", "SENSORS OK", "WHY"], listed),
    ]
    if omitted_count := len(rows) - len(listed):
        lines.append(Line("plain", f"Other homes, all protected and quiet: {omitted_count:,}."))
    return _escape_lines(lines)


def _escape_lines(lines: list[Line]) -> list[Line]:
    return [Line(tone, escape_control_characters(text)) for tone, text in lines]


def _format_daemon(status: DaemonStatus) -> Iterator[Line]:
    if status["online"]:
        connection = "online at"
    else:
        connection = "subscribing at" if status["connected"] else "NOT CONNECTED to"
    uptime, counters = format_duration(round(status["uptime"])), status["counters"]
    yield Line(
        "calm" if status["online"] else "alert",
        f"edged {status['version']} is {connection} {status['broker']}",
    )
    totals = f"Up {uptime}. Messages: {counters['messages']:,}. Alerts: {counters['alerts']:,}."
    outbox = f" Waiting for the broker: {status['outbox']:,}." if status["outbox"] else ""
    yield Line("plain", totals + outbox)
    for problem in status["problems"]:
        first_line, *other_lines = problem["detail"].splitlines()
        yield Line("alert", f"Problem: {first_line}")
        yield from (Line("warning", f"  {line}") for line in other_lines)


def _format_home(name: str, home: RunningHomeStatus, now: float) -> Iterator[Line]:
    yield Line("plain", "")
    protection = home["protection"]
    level = _PROTECTION_STYLES[protection["status"]][1]
    yield Line("title", f"{name} ({home['file']}): {level}")
    alert_rows = [
        _build_alert_row(alert_name, alert, protection["alerts"][alert_name])
        for alert_name, alert in home["alerts"].items()
    ]
    headings = ["ALERT", "PROTECTION", "PROBABILITY", "THRESHOLD", "STATE", "WHY"]
    yield from _format_rows(headings, alert_rows)
    yield from _format_panel(home, now)
    yield from _format_troubles(home, now)
    yield from _format_decode_errors({**home["sensors"], **home["context"]}, now)
    rows: list[Row] = []
    for sensor_name, sensor in home["sensors"].items():
        reading = sensor["reading"]
        is_held = sensor["status"] == "ok" and sensor["finding"] and reading == "clear"
        detail = "its last alarm still counts" if is_held else sensor["detail"]
        tone, cells = _build_channel_row(sensor_name, sensor, reading, detail, now)
        rows.append(("alert" if reading == "alarm" else tone, cells))
    for context_name, context in home["context"].items():
        value = context["value"] or "unknown"
        rows.append(_build_channel_row(context_name, context, value, context["detail"], now))
    rows.sort(key=_get_urgency_rank)
    yield from _format_rows(["SENSOR/CONTEXT", "READING", "FOR", "HEARD", "HEALTH"], rows)


def _format_panel(home: RunningHomeStatus, now: float) -> Iterator[Line]:
    if not (panel := home["panel"]):
        return
    text = f"Panel: {(panel['state'] or 'unknown').replace('_', ' ')}"
    if panel["until"]:
        text += f" for another {_format_remaining(panel['until'], now)}"
    yield from (Line("plain", ""), Line("plain", f"{text}."))
    if panel["unguarded"] and panel["mode"] != DISARMED:
        yield Line("warning", f"Not guarded: {'; '.join(panel['unguarded'])}.")


def _format_remaining(iso_time: str, now: float) -> str:
    return format_duration(max(0, round(datetime.fromisoformat(iso_time).timestamp() - now)))


def _format_troubles(home: RunningHomeStatus, now: float) -> Iterator[Line]:
    messages = [f"{trouble['title']}. {trouble['message']}" for trouble in home["troubles"]]
    if (test := home["walk_test"]) and test["until"]:
        remaining = _format_remaining(test["until"], now)
        messages.insert(
            0,
            f"A walk test runs for another {remaining}, and only a "
            f"backstop alerts. Tested: {len(test['tested'])} of {len(home['sensors'])}.",
        )
    if messages:
        yield from (Line("plain", ""), Line("title", "TROUBLE"))
        yield from (Line("warning", message) for message in messages)


def _format_reasons(reasons: list[str]) -> str:
    suffix = f" (and {len(reasons) - 1} more)" if len(reasons) > 1 else ""
    return "".join(reasons[:1]) + suffix


def _format_decode_errors(channels: Mapping[str, ChannelStatus], now: float) -> Iterator[Line]:
    if any(channel["last_unreadable"] for channel in channels.values()):
        yield Line("plain", "")
        yield Line("title", "LAST PAYLOAD THAT COULD NOT BE READ")
    for name, channel in channels.items():
        if error := channel["last_unreadable"]:
            tone: Tone = "plain" if channel["status"] == "ok" else "warning"
            yield Line(tone, f"{name}, {_format_age(error['time'], now)} ago: {error['reason']}")
            yield Line(tone, f"  {error['payload']}")


def _build_alert_row(name: str, alert: AlertStatus, protection: AlertProtection) -> Row:
    conditions = {
        "acknowledged": alert["acknowledged"],
        "silenced": alert["silenced"],
        "these readings are impossible in the model": alert["impossible"],
    }
    flags = [text for text, is_set in conditions.items() if is_set]
    state = ", ".join(["OPEN" if alert["active"] else "quiet", *flags])
    tone, level = _PROTECTION_STYLES[protection["status"]]
    tone = "alert" if alert["active"] else "warning" if flags and tone == "plain" else tone
    probabilities = map(format_probability, (alert["posterior"], alert["threshold"]))
    return tone, [name, level, *probabilities, state, _format_reasons(protection["reasons"])]


def _build_channel_row(
    name: str, channel: ChannelStatus, reading: str, detail: str, now: float
) -> Row:
    status = channel["status"]
    if status == "bypassed":
        health = detail
    elif status != "unknown":
        health = f"{status}: {detail}" if detail else status
    elif channel["topics"]:
        received = "no reading" if channel["messages"] else "nothing"
        health = f"{received} on {', '.join(channel['topics'])}"
    else:
        health = detail
    age = _format_age(channel["since"], now)
    cells = [name, _truncate_cell(reading), age, f"{channel['messages']:,}", health]
    return "plain" if status == "ok" else "warning", cells


def _build_home_row(name: str, summary: HomeSummary) -> Row:
    protection, sensor_count = summary["protection"], summary["sensor_count"]
    tone, level = _PROTECTION_STYLES[protection["status"]]
    # The reasons of the worst alert come first.
    alerts = protection["alerts"].values()
    worst = (alert for alert in alerts if alert["status"] == protection["status"])
    reasons = [*(reason for alert in worst for reason in alert["reasons"]), *protection["reasons"]]
    why = _format_reasons(list(dict.fromkeys(reasons)))
    if summary["bypassed"] and not why.endswith("bypassed"):
        why += f"; bypassed: {', '.join(summary['bypassed'])}"
    healthy = f"{sensor_count - summary['unhealthy_count']}/{sensor_count}"
    cells = [name, level, ", ".join(summary["open"]), healthy, why]
    return "alert" if summary["open"] else tone, cells


def _get_urgency_rank(row: Row) -> int:
    return ("alert", "warning", "plain").index(row[0])


def _format_rows(headings: list[str], rows: list[Row]) -> Iterator[Line]:
    if rows:
        if not any(cells[-1] for _, cells in rows):
            headings = [*headings[:-1], ""]
        rows = [("title", headings), *rows]
        lines = format_table([cells for _, cells in rows], max_column_width=MAX_CELL_WIDTH)
        yield Line("plain", "")
        yield from (Line(tone, line) for (tone, _), line in zip(rows, lines, strict=True))


def _format_age(iso_time: str | None, now: float) -> str:
    if not iso_time:
        return "-"
    return format_duration(max(0, int(now - datetime.fromisoformat(iso_time).timestamp())))


def _truncate_cell(text: str) -> str:
    return text if len(text) <= MAX_CELL_WIDTH else text[: MAX_CELL_WIDTH - 3] + "..."
