"""The services that the request handlers share."""

import asyncio
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, cast
from urllib.parse import parse_qsl, quote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from edged.analysis.incident_index import TimelineIndex
from edged.config.load import find_home_paths, load_home
from edged.config.schema import Home
from edged.daemon import paths
from edged.daemon.async_client import DaemonUnavailableError
from edged.daemon.schemas import HomeDetails
from edged.errors import InputError
from edged.interop.home_editor import HomeEditor
from edged.storage.history_reader import HistoryReader
from edged.web.credentials import AttemptLimiter, Credentials, create_csrf_token
from edged.web.daemon_link import DaemonLink
from edged.web.jobs import Job, JobRunner
from edged.web.options import ConsoleOptions
from edged.web.rendering import build_environment

MAX_BODY_BYTES = 16 << 20  # the largest home file, percent-encoded
MAX_FIELD_COUNT = 25_000
INDEX_INTERVAL_SECONDS = 0.5
NAME_PATTERN = re.compile(r"[\w-]{1,100}")


class Console:
    def __init__(self, options: ConsoleOptions, credentials: Credentials) -> None:
        self.options = options
        self.credentials = credentials
        self.login_attempts = AttemptLimiter()
        self.link = DaemonLink(options.state_dir)
        self.history = HistoryReader(options.state_dir / paths.STORE_NAME)
        self.timeline = TimelineIndex(self.history)
        self.history_error: str | None = None
        self.jobs = JobRunner()
        self.templates = build_environment(options.path_prefix)
        self.is_stopping = False
        self.fault: BaseException | None = None
        self._home_paths: dict[str, Path] = {}  # kept, for when the daemon is down

    async def follow_history(self) -> None:
        has_older = False
        while True:
            error_before, had_older = self.history_error, has_older
            try:
                await self.update_timeline()
                has_older = await asyncio.to_thread(self.timeline.index_older_commits)
                self.history_error = None
            except InputError as error:
                self.history_error, has_older = str(error), False
            if self.history_error != error_before or (had_older and not has_older):
                self.link.notify_subscribers(None)
            await asyncio.sleep(0 if has_older else INDEX_INTERVAL_SECONDS)

    async def update_timeline(self) -> None:
        self.link.notify_subscribers(await asyncio.to_thread(self.timeline.index_new_commits))

    def handle_follower_exit(self, task: asyncio.Task[None]) -> None:
        """Without a follower, pages would show an old state as current, so the server stops."""
        if not task.cancelled():
            self.fault, self.is_stopping = task.exception(), True

    async def get_status(self, name: str) -> HomeDetails | None:
        """Return None if the daemon is down, or does not run a home that has a file."""
        try:
            status = await self.link.get_home(name)
        except DaemonUnavailableError:
            return None
        except InputError as error:
            if self._find_home_path(name):
                return None
            raise HTTPException(404, str(error)) from None
        self._home_paths[name] = Path(status["file"])
        return status

    def list_home_files(self) -> list[Path]:
        with suppress(InputError, OSError):
            if (root := self.options.config_dir) and root.is_dir():
                return find_home_paths([root], root=root)
        return []

    def set_home_path(self, name: str, path: Path) -> None:
        self._home_paths[name] = path

    async def get_home_path(self, name: str) -> Path:
        await self.get_status(name)
        if path := self._find_home_path(name):
            return path
        raise InputError(f"the file of home '{name}' is unknown until edged runs again")

    async def load_home(self, name: str) -> Home:
        path = await self.get_home_path(name)
        version = self.link.generation, path.stat().st_mtime_ns
        return await asyncio.to_thread(_load_version, path, self._get_root(path), version)

    async def try_load_home(self, name: str) -> Home | None:
        with suppress(InputError, OSError):
            return await self.load_home(name)
        return None

    async def open_editor(self, name: str) -> HomeEditor:
        path = await self.get_home_path(name)
        return HomeEditor(path, self._get_root(path), re.sub(r"[^\w-]", "_", path.stem)[:100])

    async def require_editable(self, name: str) -> None:
        """An edit could remove the code or a sensor, so it must not get around the code."""
        status = await self.get_status(name)
        panel = status["panel"] if status else None
        if panel and panel["has_code"] and panel["mode"] != "disarmed":
            raise InputError("the home is armed; disarm it with its code before you change it")

    async def reload_daemon(self, path: Path) -> str:
        """Return what became of the saved file at `path`."""
        try:
            await self.link.reload()
            summaries = await self.link.get_summaries()
        except DaemonUnavailableError:
            return "Saved. It applies once edged is running."
        name = (await asyncio.to_thread(load_home, path, root=self._get_root(path))).name
        if name not in summaries:
            return f"Saved, but edged is not watching {path.name}. Start it with that file."
        return "Saved and applied."

    def _find_home_path(self, name: str) -> Path | None:
        if known := self._home_paths.get(name):
            return known
        root = self.options.config_dir
        candidates = (root / f"{name}{suffix}" for suffix in (".yaml", ".yml")) if root else ()
        return next((path for path in candidates if path.is_file()), None)

    def _get_root(self, path: Path) -> Path:
        return self.options.config_dir or path.resolve().parent


@lru_cache(maxsize=16)
def _load_version(path: Path, root: Path, _version: object) -> Home:
    return load_home(path, root=root)


def get_console(request: Request) -> Console:
    return cast(Console, request.app.state.console)


def get_home_name(request: Request) -> str:
    if not NAME_PATTERN.fullmatch(name := request.path_params["home"]):
        raise HTTPException(404, "there is no such home")
    return str(name)


async def read_body(request: Request, max_bytes: int = MAX_BODY_BYTES) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise HTTPException(413, f"the request exceeds the maximum of {max_bytes:,} bytes")
    return bytes(body)


async def read_form(request: Request, max_bytes: int = MAX_BODY_BYTES) -> dict[str, str]:
    text = (await read_body(request, max_bytes)).decode(errors="replace")
    if text.count("&") >= MAX_FIELD_COUNT:
        raise HTTPException(413, f"the form exceeds the maximum of {MAX_FIELD_COUNT:,} fields")
    return dict(parse_qsl(text, keep_blank_values=True))


def _get_zone(request: Request) -> ZoneInfo | None:
    """Return the browser's time zone. None stands for the server's."""
    try:
        return ZoneInfo(request.cookies["edged_zone"])
    except (KeyError, ValueError, OSError, ZoneInfoNotFoundError):
        return None


def render(request: Request, template: str, status_code: int = 200, **values: Any) -> HTMLResponse:
    console, session = get_console(request), getattr(request.state, "session", "")
    name = request.path_params.get("home", "")
    context = {
        "request": request,
        "console": console,
        "daemon": console.link.daemon,
        "zone": _get_zone(request),
        "csrf_token": create_csrf_token(session) if session else "",
        "status": None,
        "home_name": name if NAME_PATTERN.fullmatch(name) else "",
    } | values
    context["home_url"] = f"{console.options.path_prefix}/homes/{context['home_name']}"
    return HTMLResponse(console.templates.get_template(template).render(context), status_code)


async def render_home_page(request: Request, template: str, **values: Any) -> HTMLResponse:
    """The status is read last, so that a slow handler cannot render an old one."""
    status = await get_console(request).get_status(get_home_name(request))
    return render(request, template, status=status, **values)


def render_toast(request: Request, message: str, status_code: int = 200) -> HTMLResponse:
    is_error = status_code >= 400
    response = render(request, "toast.html", status_code, message=message, is_error=is_error)
    response.headers.update(
        {"hx-retarget": "#toast", "hx-reswap": "innerHTML", "hx-reselect": ".toast"}
    )
    return response


def render_job(request: Request, job: Job) -> HTMLResponse:
    if job.result is None:
        return render(request, "job.html", job=job)
    return render(request, job.template, job=job, **job.result)


def redirect_page(url: str) -> Response:
    """Make htmx load `url` as a whole page."""
    return Response(status_code=204, headers={"hx-redirect": quote(url, safe="/?=#")})
