"""The Incidents screen: the timeline, and one entry with its reasons."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from edged.analysis.incident_index import TimelineEntry, find_verdict
from edged.analysis.incident_trace import trace_entry
from edged.config.schema import Home
from edged.daemon.schemas import Command
from edged.engine.times import format_time
from edged.errors import InputError
from edged.web.console import (
    Console,
    get_console,
    get_home_name,
    read_form,
    render,
    render_home_page,
    render_toast,
)
from edged.web.pages.paging import select_page
from edged.web.wording import AUTHOR, describe_error

FILTERS = {
    "all": ("All", ("incident", "drill", "below_threshold", "trouble", "restored")),
    "incidents": ("Incidents", ("incident",)),
    "review": ("To review", ("incident",)),
    "unconfirmed": ("No alert", ("below_threshold",)),
    "trouble": ("Trouble", ("trouble", "restored")),
}


async def find_verdicts(
    console: Console, name: str, home: Home | None, entries: Sequence[TimelineEntry]
) -> dict[str, bool | None]:
    """Return whether each incident among `entries` is labelled real, or None if it has no label."""
    incidents = [entry for entry in entries if entry.type == "incident"]

    def compute_verdicts() -> dict[str, bool | None]:
        labels = []
        with suppress(InputError):  # the timeline reports an unreadable store
            labels = console.history.read_labels(name)
        return {entry.id: find_verdict(entry, home, labels) for entry in incidents}

    return await asyncio.to_thread(compute_verdicts) if incidents else {}


async def show_timeline(request: Request) -> Response:
    console, name = get_console(request), get_home_name(request)
    selected = request.query_params.get("show", "")
    selected = selected if selected in FILTERS else "all"
    entries = console.timeline.list_entries(name)
    verdicts = await find_verdicts(console, name, await console.try_load_home(name), entries)
    entries = [entry for entry in entries if entry.type in FILTERS[selected][1]]
    if selected == "review":
        entries = [entry for entry in entries if verdicts[entry.id] is None]
    return await render_home_page(
        request,
        "timeline.html",
        page=select_page(request, entries),
        verdicts=verdicts,
        filters=FILTERS,
        selected=selected,
    )


async def _get_entry(request: Request) -> TimelineEntry:
    console, name = get_console(request), get_home_name(request)
    entry_id = request.path_params["entry"]
    if not (entry := console.timeline.get_entry(name, entry_id)):
        with suppress(InputError):  # it may be so new that it has not been committed
            await console.link.flush()
        await console.update_timeline()
        entry = console.timeline.get_entry(name, entry_id)
    if not entry:
        raise HTTPException(404, "that incident is not in the history")
    return entry


async def show_entry(request: Request) -> Response:
    console, name, entry = get_console(request), get_home_name(request), await _get_entry(request)
    details = await asyncio.to_thread(console.timeline.read_details, name, entry)
    home = await console.try_load_home(name)
    verdicts = await find_verdicts(console, name, home, [entry])
    return await render_home_page(
        request, "entry.html", entry=entry, details=details, home=home, verdicts=verdicts
    )


async def show_trace(request: Request) -> Response:
    console, name, entry = get_console(request), get_home_name(request), await _get_entry(request)
    try:
        home = await console.load_home(name)
        trace = await console.jobs.run_analysis(
            trace_entry, console.history, home, entry, time.time()
        )
    except (InputError, OSError) as error:
        return render(request, "trace.html", trace=None, error=describe_error(error))
    return render(request, "trace.html", trace=trace, error=None, entry=entry, home=home)


async def label_entry(request: Request) -> Response:
    console, name, entry = get_console(request), get_home_name(request), await _get_entry(request)
    is_real = (await read_form(request)).get("real") == "true"
    if entry.type != "incident" or not entry.alert:
        raise InputError("only an incident can be marked real or false")
    command: Command = {"action": "label", "alert": entry.alert, "real": is_real, "by": AUTHOR}
    latest = (await console.link.get_home(name))["latest"].get(entry.alert)
    if latest and latest["incident"] == entry.id:  # this form also cancels its pending actions
        command["incident"] = entry.id
    else:
        command["start"], command["end"] = format_time(entry.first_alarm_at), format_time(entry.end)
    await console.link.send_command(name, command)
    return render_toast(request, f"Marked as {'real' if is_real else 'a false alarm'}")
