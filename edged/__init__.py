"""Exact posteriors and trustworthy alerts from MQTT sensor alarms."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edged.analysis.check.checker import check as check
    from edged.analysis.compare.model_comparison import compare as compare
    from edged.analysis.explain import Explanation as Explanation
    from edged.analysis.explain import believed_at as believed_at
    from edged.analysis.explain import what_if as what_if
    from edged.analysis.history import read_history as read_history
    from edged.analysis.likelihood import bayes_factor as bayes_factor
    from edged.analysis.likelihood import likelihood as likelihood
    from edged.analysis.likelihood import log_likelihood as log_likelihood
    from edged.analysis.replay import replay as replay
    from edged.config.load import home_from_data as home_from_data
    from edged.config.load import load_home as load_home
    from edged.config.load import parse_home as parse_home
    from edged.engine.engine import Engine as Engine
    from edged.engine.messages import Message as Message
    from edged.errors import InputError as InputError
    from edged.version import __version__ as __version__

# Imported on first use, so that a command pays only for what it needs.
_MODULES = {
    "Engine": "engine.engine",
    "Explanation": "analysis.explain",
    "InputError": "errors",
    "Message": "engine.messages",
    "__version__": "version",
    "bayes_factor": "analysis.likelihood",
    "believed_at": "analysis.explain",
    "check": "analysis.check.checker",
    "compare": "analysis.compare.model_comparison",
    "home_from_data": "config.load",
    "likelihood": "analysis.likelihood",
    "load_home": "config.load",
    "log_likelihood": "analysis.likelihood",
    "parse_home": "config.load",
    "read_history": "analysis.history",
    "replay": "analysis.replay",
    "what_if": "analysis.explain",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'edged' has no attribute '{name}'")
    return globals().setdefault(name, getattr(import_module(f"edged.{_MODULES[name]}"), name))


def __dir__() -> list[str]:
    return list(_MODULES)
