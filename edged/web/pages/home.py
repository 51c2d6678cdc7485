"""The Home screen, and the commands that every screen sends."""

from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from edged.daemon.schemas import Command
from edged.daemon.trouble_reporter import TROUBLE_RULES
from edged.errors import InputError
from edged.web.console import (
    get_console,
    get_home_name,
    read_form,
    render,
    render_home_page,
    render_toast,
)
from edged.web.pages.incidents import find_verdicts
from edged.web.wording import AUTHOR, format_name, replace_names

RECENT_ENTRY_COUNT = 5

_COMMAND_ADAPTER = TypeAdapter(Command)


def parse_command(data: object) -> Command:
    try:
        return _COMMAND_ADAPTER.validate_python(data)
    except ValidationError as error:
        details = error.errors()[0]
        key = ".".join(map(str, details["loc"])) or "the command"
        raise InputError(f"{key}: {details['msg']}") from None


async def show_home(request: Request) -> Response:
    console, name = get_console(request), get_home_name(request)
    entries = console.timeline.list_entries(name)[:RECENT_ENTRY_COUNT]
    home = await console.try_load_home(name)
    verdicts = await find_verdicts(console, name, home, entries)
    return await render_home_page(
        request,
        "home.html",
        home=home,
        entries=entries,
        verdicts=verdicts,
        trouble_kinds=TROUBLE_RULES,
    )


async def show_code_form(request: Request) -> Response:
    return render(request, "code_sheet.html", mode=request.query_params.get("mode", ""))


async def send_command(request: Request) -> Response:
    console, name = get_console(request), get_home_name(request)
    command = parse_command(await read_form(request) | {"by": AUTHOR})
    display_names = {}
    if status := await console.get_status(name):
        display_names = {alert: format_name(alert) for alert in status["alerts"]}
        if sensor := status["sensors"].get(command.get("sensor", "")):
            display_names[command["sensor"]] = sensor["name"]
    reply = await console.link.send_command(name, command)
    return render_toast(request, replace_names(reply, display_names))


async def play_scene(request: Request) -> Response:
    if not (scene := get_console(request).options.scenes.get(request.path_params["scene"])):
        raise HTTPException(404, "there is no such scene")
    scene.play()
    return render_toast(request, scene.description)
