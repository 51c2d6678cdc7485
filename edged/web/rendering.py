"""The Jinja environment. Every value is escaped, and an undefined one is an error."""

import time
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from edged.config.values import format_probability
from edged.engine.wording import format_duration_in_words
from edged.version import __version__
from edged.web import wording

STATIC_DIRECTORY = Path(__file__).with_name("static")


def build_environment(path_prefix: str) -> Environment:
    environment = Environment(
        loader=PackageLoader("edged.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    assets = sorted(path for path in STATIC_DIRECTORY.rglob("*") if path.is_file())
    digest = sha256(b"".join(path.read_bytes() for path in assets)).hexdigest()[:10]
    environment.globals.update(
        base=path_prefix,
        version=__version__,
        words=wording,
        get_time=time.time,
        get_static_url=lambda name: f"{path_prefix}/static/{name}?v={digest}",
    )
    environment.filters.update(
        display_name=wording.format_name,
        sentence=wording.format_sentence,
        age=wording.format_age,
        unix_time=wording.to_unix_time,
        factor=wording.format_factor,
        meter_percent=wording.to_meter_percent,
        probability=format_probability,
        brief_probability=wording.format_brief_probability,
        duration=format_duration_in_words,
        clock=_supply_zone(wording.format_clock),
        day=_supply_zone(wording.format_day),
    )
    for name in environment.list_templates():  # so that no request waits for a compilation
        environment.get_template(name)
    return environment


def _supply_zone(format_time: Callable[..., str]) -> Callable[..., str]:
    @pass_context
    def apply_filter(context: Context, value: float | str, *arguments: Any) -> str:
        return format_time(value, context["zone"], *arguments)

    return apply_filter
