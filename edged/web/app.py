"""The routes, and what becomes of an error."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from edged.daemon.async_client import DaemonUnavailableError
from edged.errors import InputError
from edged.web import api
from edged.web.access import AccessMiddleware
from edged.web.console import Console, get_console, get_home_name, render, render_toast
from edged.web.pages import (
    editor,
    home,
    homes,
    incidents,
    live,
    login,
    sensors,
    setup,
    suggestions,
    what_if,
)
from edged.web.rendering import STATIC_DIRECTORY
from edged.web.wording import describe_error

ROUTES = (
    ("GET", "/", homes.redirect_to_start),
    ("GET", "/login", login.show_login),
    ("POST", "/login", login.log_in),
    ("POST", "/logout", login.log_out),
    ("GET", "/events", live.stream_events),
    ("GET", "/banner", live.show_banner),
    ("GET", "/jobs/{job}", live.show_job),
    ("POST", "/scenes/{scene}", home.play_scene),
    ("GET", "/setup", setup.show_new_home),
    ("POST", "/setup", setup.create_home),
    ("POST", "/discovery", setup.find_devices),
    ("GET", "/homes", homes.show_homes),
    ("GET", "/homes/{home}", home.show_home),
    ("GET", "/homes/{home}/banner", live.show_banner),
    ("GET", "/homes/{home}/code", home.show_code_form),
    ("POST", "/homes/{home}/commands", home.send_command),
    ("GET", "/homes/{home}/incidents", incidents.show_timeline),
    ("GET", "/homes/{home}/incidents/{entry}", incidents.show_entry),
    ("GET", "/homes/{home}/incidents/{entry}/trace", incidents.show_trace),
    ("POST", "/homes/{home}/incidents/{entry}/label", incidents.label_entry),
    ("GET", "/homes/{home}/suggestions", suggestions.show_suggestions),
    ("POST", "/homes/{home}/suggestions", suggestions.change_suggestion),
    ("GET", "/homes/{home}/sensors", sensors.show_sensors),
    ("GET", "/homes/{home}/sensors/{sensor}", sensors.show_sensor),
    ("GET", "/homes/{home}/what-if", what_if.show_what_if),
    ("GET", "/homes/{home}/setup", setup.show_setup),
    ("POST", "/homes/{home}/discovery", setup.find_devices),
    ("GET", "/homes/{home}/devices", setup.show_discovery),
    ("POST", "/homes/{home}/devices", setup.add_devices),
    ("GET", "/homes/{home}/recipients", setup.show_recipient_form),
    ("POST", "/homes/{home}/recipients", setup.add_recipient),
    ("GET", "/homes/{home}/file", editor.show_editor),
    ("POST", "/homes/{home}/file", editor.save_draft),
    ("POST", "/homes/{home}/file/check", editor.check_text),
    ("GET", "/api/homes", api.list_homes),
    ("GET", "/api/homes/{home}", api.get_home),
    ("GET", "/api/homes/{home}/incidents", api.list_incidents),
    ("POST", "/api/homes/{home}/commands", api.send_command),
)


def build_app(console: Console) -> Starlette:
    @asynccontextmanager
    async def run_followers(_app: Starlette) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(console.link.follow_daemon())]
        tasks.append(asyncio.create_task(console.follow_history()))
        for task in tasks:
            task.add_done_callback(console.handle_follower_exit)
        await console.link.has_polled.wait()
        yield
        for task in tasks:
            task.cancel()

    base = console.options.path_prefix
    app = Starlette(
        routes=[
            *(Route(base + path, handler, methods=[method]) for method, path, handler in ROUTES),
            Mount(f"{base}/static", StaticFiles(directory=STATIC_DIRECTORY)),
        ],
        middleware=[
            Middleware(AccessMiddleware, console.options, console.credentials),
            Middleware(GZipMiddleware, compresslevel=6),
        ],
        exception_handlers=dict.fromkeys((HTTPException, InputError, OSError), _render_error),
        lifespan=run_followers,
    )
    app.state.console = console
    return app


async def _render_error(request: Request, error: Exception) -> Response:
    console, message = get_console(request), describe_error(error)
    status_code = 503 if isinstance(error, DaemonUnavailableError) else 422
    if isinstance(error, HTTPException):
        status_code, message = error.status_code, error.detail
    if request.scope["path"].startswith(f"{console.options.path_prefix}/api/"):
        return api.build_json_response({"error": message}, status_code)
    if "hx-request" in request.headers:
        return render_toast(request, message, status_code)
    values: dict[str, object] = {"home_name": ""}
    with suppress(HTTPException, KeyError):
        values = {"status": await console.get_status(get_home_name(request))}
    return render(request, "error.html", status_code, message=message, code=status_code, **values)
