"""The JSON API. Users depend on every key."""

from pydantic_core import from_json, to_json
from starlette.requests import Request
from starlette.responses import Response

from edged.engine.times import format_time
from edged.errors import InputError
from edged.web.console import get_console, get_home_name, read_body
from edged.web.pages.home import parse_command
from edged.web.pages.incidents import find_verdicts

MAX_COMMAND_BYTES = 4096


def build_json_response(data: object, status_code: int = 200) -> Response:
    return Response(to_json(data, inf_nan_mode="null"), status_code, media_type="application/json")


def _is_online(request: Request) -> bool:
    daemon = get_console(request).link.daemon
    return bool(daemon and daemon["online"])


async def list_homes(request: Request) -> Response:
    summaries = await get_console(request).link.get_summaries()
    homes = [{"home": name, **summary} for name, summary in summaries.items()]
    return build_json_response({"online": _is_online(request), "homes": homes})


async def get_home(request: Request) -> Response:
    console, name = get_console(request), get_home_name(request)
    status = await console.get_status(name) or await console.link.get_home(name)
    return build_json_response({"online": _is_online(request), **status})


async def list_incidents(request: Request) -> Response:
    console, name = get_console(request), get_home_name(request)
    home = await console.try_load_home(name)
    await console.update_timeline()
    entries = console.timeline.list_entries(name)
    verdicts = await find_verdicts(console, name, home, entries)
    rows = [
        {
            "id": entry.id,
            "type": entry.type,
            "alert": entry.alert,
            "time": format_time(entry.time),
            "closed": entry.closed_at and format_time(entry.closed_at),
            "title": entry.title,
            "message": entry.message,
            "real": verdicts.get(entry.id),
        }
        for entry in entries
    ]
    return build_json_response({"complete": console.timeline.progress == 1, "entries": rows})


async def send_command(request: Request) -> Response:
    try:
        data = from_json(await read_body(request, MAX_COMMAND_BYTES))
    except ValueError as error:
        raise InputError(f"the body is not JSON: {error}") from None
    link = get_console(request).link
    reply = await link.send_command(get_home_name(request), parse_command(data))
    return build_json_response({"reply": reply})
