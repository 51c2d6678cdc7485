"""Loads a validated Home from a file, text or data, or raises HomeError with every issue."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from edged.config import schema
from edged.config.file_reader import parse_document, read_file
from edged.config.network import find_components, find_intractable_causes
from edged.config.preset.expansion import PRESET_KEYS, expand_preset
from edged.config.responses import hide_recipient_urls
from edged.config.rules import expand_rules
from edged.config.schema import Home
from edged.config.validation import validate_home
from edged.config.validation_errors import HomeError, KeyPath, ValidationIssue
from edged.config.yaml_document import Document
from edged.errors import InputError, format_suggestion

MAX_SECTION_ENTRY_COUNT = 5000

_TEMPLATE_KEYS = ("extends", "variables")
_SECTION_MODELS: dict[str, type[BaseModel]] = {
    "context": schema.Context,
    "causes": schema.Cause,
    "sensors": schema.Sensor,
    "alerts": schema.Alert,
    "recipients": schema.Recipient,
    "actions": schema.Action,
}
_NESTED_MODELS: dict[str, type[BaseModel]] = {
    "when": schema.When,
    "false_alarm": schema.FalseAlarm,
    "rise": schema.Rise,
    "verify": schema.Verify,
    "availability": schema.Availability,
    "backstop_rules": schema.BackstopRule,
    **dict.fromkeys(schema.DEVICE_SIGNALS, schema.Signal),
}
# Bounds the time spent on spelling suggestions, each of which scans every name.
_MAX_ISSUE_COUNT = 250


class LoadedHome(NamedTuple):
    home: Home
    data: dict[str, Any]  # with its templates and its preset applied
    content: bytes  # of the file and its templates


def find_home_paths(paths: Iterable[str | Path], *, root: Path | None = None) -> list[Path]:
    """Return `paths` without duplicates, with each directory replaced by its home files."""
    home_paths: list[Path] = []
    for path in map(Path, paths):
        if not path.is_dir():
            home_paths.append(path)
        elif files := sorted(filter(_is_yaml_file, path.iterdir())):
            # Where the files only extend each other, loading them reports the cycle.
            home_paths += exclude_templates(files, root=root) or files
        else:
            raise InputError(f"{path}: no .yaml or .yml file in this directory")
    return list(dict.fromkeys(home_paths))


def _is_yaml_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith(".")


def exclude_templates(paths: Sequence[Path], *, root: Path | None = None) -> list[Path]:
    """Return `paths` without those named NAME.template.yaml and those that another extends."""
    contents = {}
    for path in paths:
        with suppress(HomeError):  # loading the file reports it
            if _may_extend(content := read_file(path, root, is_regular=True)):
                contents[path] = content
    if contents:
        from edged.config.templates import find_template_paths

        excluded = find_template_paths(contents, root)
        if not all(_is_named_as_template(Path(path)) for path in excluded):
            paths = [path for path in paths if os.path.realpath(path) not in excluded]
    return [path for path in paths if not _is_named_as_template(path)]


def _is_named_as_template(path: Path) -> bool:
    return path.stem.lower().endswith(".template")


def _may_extend(content: bytes) -> bool:
    return b"extends" in content.replace(b"\0", b"")  # the file may be UTF-16


def read_home_bytes(path: Path) -> bytes:
    """Return what `LoadedHome.content` would be, at a fraction of the cost of loading."""
    if not _may_extend(content := read_file(path, is_regular=True)):
        return content
    from edged.config.templates import read_templates

    return b"\0".join([content, *(layer.content for layer in read_templates(path, content))])


def load_home(path: str | Path, *, root: Path | None = None) -> Home:
    """Load the home file at `path`. Raises HomeError with every issue and its line number.

    With `root`, no file outside that directory is read.
    """
    return load_home_file(Path(path), root).home


def expand_home(path: str | Path, *, root: Path | None = None) -> dict[str, Any]:
    """Return the data of the home at `path`, with its templates and its preset applied."""
    data = hide_recipient_urls(load_home_file(Path(path), root).data)
    return {key: value for key, value in data.items() if key not in PRESET_KEYS and value != {}}


def load_home_file(path: Path, root: Path | None = None) -> LoadedHome:
    if _is_named_as_template(path):
        message = "this file is a template; use a home that extends it"
        raise HomeError(str(path), [ValidationIssue((), message)])
    document = parse_document(content := read_file(path, root), str(path))
    name = re.sub(r"[^\w-]", "_", path.stem)[:100]
    return _validate_document(document, name, str(path), path.parent, root, content)


def parse_home(
    text: str | bytes,
    name: str = "home",
    source: str | None = None,
    *,
    directory: Path | None = None,
    root: Path | None = None,
) -> Home:
    """Parse `text`. `name` is the default for the `home` key; `source` labels error messages.

    `extends` is relative to `directory`, and is refused without it. `root` is as in `load_home`.
    """
    source = source or name
    return _validate_document(parse_document(text, source), name, source, directory, root).home


def home_from_data(data: Mapping[str, Any], name: str = "home", source: str | None = None) -> Home:
    """Validate `data`, which has the structure of a home file, with durations as strings."""
    return load_home_data(data, name, source or name).home


def load_home_data(
    data: Mapping[str, Any], name: str, source: str, directory: Path | None = None
) -> LoadedHome:
    """Like `home_from_data`, with the expanded data. `extends` is relative to `directory`."""
    return _validate_document(Document(dict(data)), name, source, directory)


def _expand_data(written: dict[str, Any], name: str, source: str) -> dict[str, Any]:
    data = {"home": name} | _drop_blank_keys(written, Home)
    for section, model in _SECTION_MODELS.items():
        if isinstance(entries := data.get(section), dict):
            if len(entries) > MAX_SECTION_ENTRY_COUNT:
                issue = ValidationIssue(
                    (section,),
                    f"{len(entries):,} entries exceed the maximum of {MAX_SECTION_ENTRY_COUNT:,}; "
                    "split the home",
                )
                raise HomeError(source, [issue])
            data[section] = {
                str(key): _drop_blank_keys(entry, model) for key, entry in entries.items()
            }
    return expand_rules(expand_preset(data))


def _validate_document(
    document: Document,
    name: str,
    source: str,
    directory: Path | None = None,
    root: Path | None = None,
    content: bytes = b"",
) -> LoadedHome:
    templated = None
    if not document.data.keys().isdisjoint(_TEMPLATE_KEYS):
        from edged.config.templates import Layer, TemplatedHome

        templated = TemplatedHome(Layer(source, document), directory, root)
        document = Document(templated.data)
        content = b"\0".join([content, *templated.template_contents])
    data = _expand_data(document.data, name, source)
    home, issues = _validate_fields(data)
    issues += document.problems
    invalid_entries = {issue.path[:2] for issue in issues}
    for issue in validate_home(home):
        if len(issues) >= _MAX_ISSUE_COUNT:
            break
        if not (issue.is_missing_value and _is_secondary_issue(issue, invalid_entries)):
            issues.append(issue)
            if issue.path[2:3] == ("detects",):
                invalid_entries.add(issue.path[:2])
    issues = issues or _validate_tractability(home)
    if issues and templated:
        raise HomeError(source, list(templated.locate_issues(issues)))
    if issues:
        located_issues = [
            issue._replace(line=issue.line or document.get_line_number(issue.path))
            for issue in issues
        ]
        raise HomeError(source, located_issues)
    return LoadedHome(home, data, content)


def _drop_blank_keys(entry: Any, model: type[BaseModel]) -> Any:
    """Remove the keys of `model` whose value is null, so that they take their defaults.

    Unknown null keys are kept for reporting: `{kind:smoke}` and `{prior: 0,9}` produce them.
    """
    if entry is None:
        return {}
    if isinstance(entry, dict):
        blank = {key for key, value in entry.items() if value is None}
        omitted = blank and blank.intersection(_get_model_keys(model))
        return {key: value for key, value in entry.items() if key not in omitted}
    return entry


def _get_model_keys(model: type[BaseModel]) -> list[str]:
    return [field.alias or key for key, field in model.model_fields.items()]


def _is_secondary_issue(issue: ValidationIssue, invalid_entries: set[KeyPath]) -> bool:
    """Whether `issue` may result from the removal of an invalid key in `invalid_entries`."""
    if issue.path[-1] == "kind" and any(path[:1] == ("alerts",) for path in invalid_entries):
        return True
    return issue.path[:2] in invalid_entries


def _validate_fields(data: dict[str, Any]) -> tuple[Home, list[ValidationIssue]]:
    """Validate each field. Invalid keys are removed, so that cross-validation can still run."""
    try:
        return Home.model_validate(data), []
    except ValidationError as validation_error:
        errors = validation_error.errors(include_url=False)
    issues = [_convert_error(error) for error in errors[:_MAX_ISSUE_COUNT]]
    for error in errors:
        section, *subpath = error["loc"]
        if section not in _SECTION_MODELS or not subpath:
            data.pop(str(section), None)
        elif len(subpath) == 1:
            data[section][subpath[0]] = {}
        elif subpath[1] == "detects" and len(subpath) > 2:
            entry = data[section][subpath[0]]
            entry["detects"] = {k: 0.5 for k in entry["detects"] if isinstance(k, str)}
        else:
            data[section][subpath[0]].pop(subpath[1], None)
    for alert in data.get("alerts", {}).values():
        alert.setdefault("threshold", 1.0)
    return Home.model_validate(data), issues


def _convert_error(error: ErrorDetails) -> ValidationIssue:
    path, details = error["loc"], error.get("ctx", {})
    match error["type"]:
        case "value_error":
            message = str(details["error"])
        case "extra_forbidden" if error["input"] is None:
            message = (
                "unknown key, with no value; put a space after a colon, a point in a decimal, and "
                "[brackets] around a list"
            )
        case "extra_forbidden":
            valid_keys = _get_model_keys(_get_model_class(path[:-1]))
            valid_keys += _TEMPLATE_KEYS if len(path) == 1 else ()
            message = f"unknown key{format_suggestion(str(path[-1]), valid_keys)}"
        case "missing":
            message = "this key is required; add it"
        case "literal_error":
            choices = re.findall(r"\w+(?=')", details["expected"])
            message = (
                f"unknown value '{error['input']}'{format_suggestion(str(error['input']), choices)}"
            )
        case "model_type" | "dict_type" | "too_short":
            message = "expected a mapping, such as {key: value}"
        case "tuple_type":
            message = "expected a list; start each item with '- ', or put them in [brackets]"
        case _:
            message = error["msg"]
    return ValidationIssue(path, message)


def _get_model_class(path: KeyPath) -> type[BaseModel]:
    if path[:1] == ("interconnected",):
        return schema.Interconnection
    if len(path) > 2:
        return _NESTED_MODELS[next(key for key in reversed(path) if isinstance(key, str))]
    return _SECTION_MODELS[str(path[0])] if path else Home


def _validate_tractability(home: Home) -> list[ValidationIssue]:
    return [
        ValidationIssue(
            ("causes", names[0]),
            f"too dense for exact inference: {', '.join(names[:40])} all depend on each other "
            "through shared sensors, tables or tracking; merge some, or remove weak links",
        )
        for component in find_components(home)
        if (names := find_intractable_causes(home, component))
    ]
