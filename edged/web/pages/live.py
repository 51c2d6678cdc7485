"""The event stream that tells a page to refresh, and the fragments that every page shares."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from edged.web.console import get_console, render, render_home_page, render_job
from edged.web.daemon_link import ALL_HOMES

PING_SECONDS = 2.0  # console.js takes three missing pings for a lost connection
MIN_EVENT_INTERVAL_SECONDS = 0.05


async def stream_events(request: Request) -> Response:
    console, home = get_console(request), request.query_params.get("home", ALL_HOMES)

    async def generate_events() -> AsyncIterator[str]:
        with console.link.subscribe(home) as has_changed:
            has_changed.set()  # the page may be older than this subscription
            while console.credentials.has_session(request.state.session):
                if console.is_stopping:
                    return
                event_name = "change" if has_changed.is_set() else "ping"
                has_changed.clear()
                yield f"event: {event_name}\ndata:\n\n"
                await asyncio.sleep(MIN_EVENT_INTERVAL_SECONDS)
                with suppress(TimeoutError):
                    await asyncio.wait_for(has_changed.wait(), PING_SECONDS)

    headers = {"x-accel-buffering": "no"}  # for nginx
    return StreamingResponse(generate_events(), headers=headers, media_type="text/event-stream")


async def show_banner(request: Request) -> Response:
    """The only live part of a page that holds a form."""
    if "home" in request.path_params:
        return await render_home_page(request, "base.html")
    return render(request, "base.html")


async def show_job(request: Request) -> Response:
    return render_job(request, get_console(request).jobs.get_job(request.path_params["job"]))
