"""The entry page, and the Homes screen for an operator."""

from collections import Counter
from contextlib import suppress
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from edged.daemon.async_client import DaemonUnavailableError
from edged.daemon.schemas import HomeSummary
from edged.web.console import get_console, render
from edged.web.pages.paging import select_page


async def redirect_to_start(request: Request) -> Response:
    console = get_console(request)
    try:
        names = list(await console.link.get_summaries())
        path = f"/homes/{quote(names[0])}" if len(names) == 1 else "/homes"
    except DaemonUnavailableError:
        has_run = console.history.path.exists() or console.list_home_files()
        path = "/homes" if has_run else "/setup"
    return RedirectResponse(console.options.path_prefix + path, 303)


def _get_group(summary: HomeSummary) -> str:
    level = summary["protection"]["status"]
    is_waiting = level == "ok" and summary["unhealthy_count"] == summary["sensor_count"]
    return "open" if summary["open"] else "waiting" if is_waiting else level


async def show_homes(request: Request) -> Response:
    console, summaries = get_console(request), None
    query, group = (request.query_params.get(key, "").strip() for key in ("q", "group"))
    with suppress(DaemonUnavailableError):
        summaries = await console.link.get_summaries()
    terms = query.casefold().replace("_", " ").split()
    matches = []
    for name, summary in (summaries or {}).items():
        text = " ".join([name, *summary["open"], *summary["protection"]["reasons"]]).casefold()
        if all(term in text for term in terms) and group in ("", _get_group(summary)):
            matches.append((name, summary))
    return render(
        request,
        "homes.html",
        summaries=summaries,
        counts=Counter(map(_get_group, (summaries or {}).values())),
        page=select_page(request, matches),
        files=console.list_home_files()[:50] if summaries is None else [],
        query=query,
        group=group,
    )
