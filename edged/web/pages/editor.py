"""Editing the home file: validation, a review of the change, and saving."""

import asyncio
import difflib
import time
from collections.abc import Iterator
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from edged.analysis.change_preview import (
    PREVIEW_SECONDS,
    WARM_UP_SECONDS,
    compare_incidents,
    find_protection_reductions,
)
from edged.config.validation_errors import HomeError
from edged.engine.messages import Message
from edged.errors import InputError
from edged.interop.home_editor import CONFLICT_MESSAGE, ConflictError, Draft, HomeEditor
from edged.interop.secret_masking import mask_secrets
from edged.storage.history_reader import HistoryReader
from edged.web.console import (
    get_console,
    get_home_name,
    read_form,
    redirect_page,
    render,
    render_home_page,
    render_job,
)
from edged.web.jobs import Job

REVIEW_TEMPLATE = "review.html"
MAX_DIFF_LINE_COUNT = 400


async def show_editor(request: Request) -> Response:
    console = get_console(request)
    editor = await console.open_editor(get_home_name(request))
    return await render_home_page(
        request,
        "editor.html",
        path=editor.path,
        text=await console.jobs.run_analysis(editor.get_masked_text),
        file_version=editor.compute_version(console.credentials.secret_key),
    )


async def check_text(request: Request) -> Response:
    """Report the issues of the text. If it has none and `review` is asked for, start that."""
    console, name, form = get_console(request), get_home_name(request), await read_form(request)
    editor = await console.open_editor(name)
    try:
        if form.get("version") != editor.compute_version(console.credentials.secret_key):
            raise ConflictError(CONFLICT_MESSAGE)
        draft = await console.jobs.run_analysis(editor.build_draft, form.get("text", ""))
    except InputError as error:
        issues = error.problems if isinstance(error, HomeError) else []
        return render(request, "issues.html", issues=issues, error=str(error), path=editor.path)
    if "review" not in request.query_params:
        return render(request, "issues.html", issues=[], error=None)

    def review_draft(job: Job) -> dict[str, Any]:
        result = {"home_name": name, "editor": editor, "draft": draft}
        return result | _compare_versions(job, editor, draft, console.history, name)

    job = Job("Replaying the last 30 days with and without the change", REVIEW_TEMPLATE)
    return render_job(request, console.jobs.start(job, review_draft))


def _compare_versions(
    job: Job, editor: HomeEditor, draft: Draft, history: HistoryReader, name: str
) -> dict[str, Any]:
    before, after = (mask_secrets(text).text.splitlines() for text in (editor.text, draft.text))
    result: dict[str, Any] = {
        "diff": list(difflib.unified_diff(before, after, n=1, lineterm=""))[2:MAX_DIFF_LINE_COUNT],
        "reductions": [],
        "difference": None,
        "note": None,
    }
    try:
        old = editor.parse(editor.text)
    except HomeError:
        return result | {"note": "the saved file is invalid, so there is nothing to compare with"}
    result["reductions"] = find_protection_reductions(old, draft.home)
    now, duration = time.time(), PREVIEW_SECONDS + WARM_UP_SECONDS

    def read_messages() -> Iterator[Message]:
        for message in history.read_inputs_since(name, now - duration):
            job.progress = 1 - (now - message.time) / duration
            yield message

    try:
        result["difference"] = compare_incidents(old, draft.home, read_messages(), now)
    except InputError as error:
        result["note"] = str(error)
    return result


async def save_draft(request: Request) -> Response:
    console, name, form = get_console(request), get_home_name(request), await read_form(request)
    review = console.jobs.get_result(form.get("job", ""), REVIEW_TEMPLATE)
    editor: HomeEditor = review["editor"]
    is_reduced = review["reductions"] or (review["difference"] and review["difference"].lost)
    if is_reduced and "accept" not in form:
        raise InputError("this change reduces protection; confirm that you accept it")
    await console.require_editable(review["home_name"])
    await asyncio.to_thread(editor.save, review["draft"])
    outcome = await console.reload_daemon(editor.path)
    if (new_name := review["draft"].home.name) != name:
        console.set_home_path(new_name, editor.path)
        return redirect_page(f"{console.options.path_prefix}/homes/{new_name}/setup")
    saved = await console.open_editor(name)
    return render(
        request,
        "saved.html",
        outcome=outcome,
        previous_path=editor.previous_path,
        text=await asyncio.to_thread(saved.get_masked_text),
        file_version=saved.compute_version(console.credentials.secret_key),
    )
