"""Splits a long list into pages."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple

from starlette.requests import Request

PAGE_SIZE = 40


class Page(NamedTuple):
    rows: Sequence[Any]
    number: int
    page_count: int
    previous_url: str | None
    next_url: str | None


def select_page(request: Request, rows: Sequence[Any]) -> Page:
    page_count = max(1, ceil(len(rows) / PAGE_SIZE))
    requested = request.query_params.get("page", "")[:9]
    number = min(max(1, int(requested)), page_count) if requested.isdecimal() else 1
    previous_url, next_url = (
        f"?{request.url.include_query_params(page=other).query}"
        if 1 <= other <= page_count
        else None
        for other in (number - 1, number + 1)
    )
    selected = rows[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]
    return Page(selected, number, page_count, previous_url, next_url)
