"""Middleware that every request passes: the Host check, the login, CSRF and security headers."""

import socket
from ipaddress import ip_address
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edged.web.credentials import AttemptLimiter, Credentials, is_same_secret, verify_csrf_token
from edged.web.options import ConsoleOptions

SECURITY_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; manifest-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}
TOO_MANY_ATTEMPTS_MESSAGE = "Too many failed attempts. Try again in a minute."


def get_cookie_name(options: ConsoleOptions) -> str:
    """Cookies ignore the port, and two consoles on one host must not share a session cookie."""
    return f"edged_session_{options.port}"


def get_client_address(request: Request) -> str:
    return request.client.host if request.client else ""


class AccessMiddleware:
    """Denies by default: only the login page and the static files are public."""

    def __init__(self, app: ASGIApp, options: ConsoleOptions, credentials: Credentials) -> None:
        self._app = app
        self._options = options
        self._credentials = credentials
        self._token_attempts = AttemptLimiter()
        machine = socket.gethostname().lower()
        self._host_names = {"localhost", machine, f"{machine}.local", *options.allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        is_static = scope["path"].startswith(f"{self._options.path_prefix}/static/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(SECURITY_HEADERS)
                is_cached = is_static and message["status"] in (200, 304)
                headers["cache-control"] = "max-age=31536000" if is_cached else "no-store"
            await send(message)

        refusal = self._check_request(Request(scope), is_static)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _check_request(self, request: Request, is_static: bool) -> Response | None:
        base, path = self._options.path_prefix, request.scope["path"]
        if not self._is_allowed_host(request.headers.get("host", "")):
            message = "This host name is not allowed; add it with `edged web --allow-host NAME`."
            return PlainTextResponse(message, 400)
        if not path.startswith(f"{base}/"):
            return RedirectResponse(f"{base}/", 303)
        is_safe = request.method in ("GET", "HEAD")
        if path.startswith(f"{base}/api/"):
            return self._check_bearer_token(request)
        if not is_safe and _is_cross_origin(request):
            return PlainTextResponse("A request from another site was refused.", 403)
        if is_static or path == f"{base}/login":
            return None
        session = request.state.session = request.cookies.get(get_cookie_name(self._options), "")
        if not self._credentials.has_session(session):
            if "hx-request" in request.headers or not is_safe or path == f"{base}/events":
                return PlainTextResponse("Log in first.", 401, {"hx-redirect": f"{base}/login"})
            return RedirectResponse(f"{base}/login?next={quote(path)}", 303)
        if not (is_safe or verify_csrf_token(session, request.headers.get("x-csrf-token", ""))):
            return PlainTextResponse("This page has expired; reload it.", 403)
        return None

    def _is_allowed_host(self, header: str) -> bool:
        """DNS rebinding needs a name, so every IP address is allowed."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
            return name in self._host_names or bool(ip_address(name))
        except ValueError:
            return False

    def _check_bearer_token(self, request: Request) -> Response | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._options.token:
            client = get_client_address(request)
            if not self._token_attempts.begin_attempt(client):
                return JSONResponse({"error": TOO_MANY_ATTEMPTS_MESSAGE}, 429)
            if is_same_secret(token.strip(), self._options.token):
                self._token_attempts.record_success(client)
                return None
        message = "send `Authorization: Bearer` with the value of EDGED_WEB_TOKEN"
        return JSONResponse({"error": message}, 401, {"www-authenticate": "Bearer"})


def _is_cross_origin(request: Request) -> bool:
    """Browsers send Sec-Fetch-Site only over TLS or to loopback, and Origin always."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
