"""Logging in and out."""

import asyncio
import re

import structlog
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from edged.web.access import TOO_MANY_ATTEMPTS_MESSAGE, get_client_address, get_cookie_name
from edged.web.console import get_console, read_form, redirect_page, render
from edged.web.credentials import SESSION_SECONDS

MAX_LOGIN_BYTES = 8192

log = structlog.get_logger()


async def show_login(request: Request) -> Response:
    return render(request, "login.html", error=None)


async def log_in(request: Request) -> Response:
    console, client = get_console(request), get_client_address(request)
    password = (await read_form(request, MAX_LOGIN_BYTES)).get("password", "")
    if not console.login_attempts.begin_attempt(client):
        return render(request, "login.html", 429, error=TOO_MANY_ATTEMPTS_MESSAGE)
    if not await asyncio.to_thread(console.credentials.verify_password, password):
        log.warning("login_failed", client=client)
        return render(request, "login.html", 401, error="That password is wrong.")
    console.login_attempts.record_success(client)
    base, target = console.options.path_prefix, request.query_params.get("next", "")
    is_local = re.fullmatch(rf"{re.escape(base)}(/[\w-]+)+", target)
    response = RedirectResponse(target if is_local else f"{base}/", 303)
    response.set_cookie(
        get_cookie_name(console.options),
        console.credentials.create_session(),
        max_age=int(SESSION_SECONDS),
        path=f"{base}/",
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="lax",
    )
    return response


async def log_out(request: Request) -> Response:
    console = get_console(request)
    console.credentials.end_session(request.state.session)
    return redirect_page(f"{console.options.path_prefix}/login")
