"""Changes that would have stopped the incidents that are marked false."""

import asyncio
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from edged.analysis.suggestions.journal import (
    apply_suggestion,
    list_applied_suggestions,
    revert_suggestion,
)
from edged.errors import InputError
from edged.web.console import get_console, get_home_name, read_form, render_job, render_toast
from edged.web.jobs import Job

TEMPLATE = "suggestions.html"


async def show_suggestions(request: Request) -> Response:
    console, name = get_console(request), get_home_name(request)
    editor, history = await console.open_editor(name), console.history
    labels = await asyncio.to_thread(history.read_labels, name)

    def search_history(_job: Job) -> dict[str, Any]:
        from edged.analysis.suggestions.search import find_suggestions

        editor.parse(editor.text)  # refuses a template outside the configuration directory
        messages = history.read_messages(name)
        report = find_suggestions(editor.text, name, messages, labels, editor.path.parent)
        applied = list_applied_suggestions(editor.path)
        return {"home_name": name, "report": report, "applied": applied}

    job = Job("Looking for what would have stopped the false alarms", TEMPLATE)
    key = TEMPLATE, name, editor.compute_version(b""), len(labels)
    return render_job(request, console.jobs.start(job, search_history, key))


async def change_suggestion(request: Request) -> Response:
    """Apply the suggestion `id` of the search `job`, or without `job`, revert it."""
    console, name, form = get_console(request), get_home_name(request), await read_form(request)
    await console.require_editable(name)
    editor = await console.open_editor(name)
    await asyncio.to_thread(editor.parse, editor.text)
    if "job" in form:
        result = console.jobs.get_result(form["job"], TEMPLATE)
        suggestion = next((s for s in result["report"].suggestions if s.id == form.get("id")), None)
        if not suggestion or result["home_name"] != name:
            raise InputError("that suggestion no longer applies; reload the page")
        await asyncio.to_thread(apply_suggestion, editor.path, suggestion, "accept" in form)
    else:
        await asyncio.to_thread(revert_suggestion, editor.path, form.get("id", ""))
    await asyncio.to_thread(editor.keep_previous_version)
    response = render_toast(request, await console.reload_daemon(editor.path))
    response.headers["hx-trigger"] = "file-saved"
    return response
