"""Resolves `extends` and `variables`, and finds the file and line that each key came from."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from edged.config.file_reader import parse_document, read_file
from edged.config.validation_errors import HomeError, KeyPath, ValidationIssue
from edged.config.variables import REFERENCE_PATTERN, VariableSubstitution, find_variable_error
from edged.config.yaml_document import Document

MAX_TEMPLATE_DEPTH = 8
REMOVE = "remove"  # as a value, it drops the key that a template supplies


class Layer(NamedTuple):
    """A home or one of its templates."""

    source: str
    document: Document
    content: bytes = b""

    def raise_error(self, path: KeyPath, message: str) -> NoReturn:
        line = self.document.get_line_number(path)
        raise HomeError(self.source, [ValidationIssue(path, message, line)])


# Many homes share a template, which is parsed once. Nothing may modify the result.
_parse_template = lru_cache(maxsize=MAX_TEMPLATE_DEPTH)(parse_document)


def iterate_templates(home: Layer, directory: Path | None, root: Path | None) -> Iterator[Layer]:
    """Yield the template that `home` extends, then that template's, and so on."""
    layers = [home]
    while (name := (layer := layers[-1]).document.data.get("extends")) is not None:
        if not isinstance(name, str) or "\0" in name:
            layer.raise_error(("extends",), "expected the path of one file")
        if directory is None:
            message = "a template cannot be read here; write the whole home with `edged expand`"
            layer.raise_error(("extends",), message)
        path = directory / name
        if any(os.path.normpath(path) == os.path.normpath(seen.source) for seen in layers[1:]):
            cycle = " -> ".join([*(earlier.source for earlier in layers), str(path)])
            layer.raise_error(("extends",), f"the templates form a cycle: {cycle}")
        if len(layers) > MAX_TEMPLATE_DEPTH:
            layer.raise_error(("extends",), f"exceeds the limit of {MAX_TEMPLATE_DEPTH} templates")
        try:
            content = read_file(path, root, is_regular=True)
        except HomeError as error:
            layer.raise_error(("extends",), str(error))
        template = Layer(str(path), _parse_template(content, str(path)), content)
        layers.append(template)
        directory = path.parent
        yield template


class TemplatedHome:
    """`data` is the home laid over its templates: mappings merge, and other values replace."""

    def __init__(self, home: Layer, directory: Path | None, root: Path | None) -> None:
        self._layers = [home]
        try:
            self._layers += iterate_templates(home, directory, root)
            self.template_contents = [layer.content for layer in self._layers[1:]]
            self._values = _collect_variables(self._layers)
        except HomeError as error:
            issues = (issue._replace(source=error.source) for issue in error.problems)
            raise HomeError(home.source, list(issues)) from None
        self.data: dict[str, Any] = {}
        issues_found: list[ValidationIssue] = []
        used_names: set[str] = set()
        for layer in reversed(self._layers):
            substitution = VariableSubstitution(self._values)
            data = substitution.substitute(_select_inherited_keys(layer, layer is home))
            self.data = _merge(self.data, data)
            used_names |= substitution.used_names
            issues_found += _locate_issues(layer, (*layer.document.problems, *substitution.issues))
        issues_found += _locate_issues(home, _find_misspelled_variables(home, used_names))
        if issues_found:
            # A missing variable is reported once, and not for each topic that uses it.
            unique = {issue.message: issue for issue in reversed(issues_found)}
            raise HomeError(home.source, list(unique.values()))

    def locate_issues(self, issues: Iterable[ValidationIssue]) -> Iterator[ValidationIssue]:
        """Give each of `issues` the file and line of its key, or else of its nearest parent."""
        substitution = VariableSubstitution(self._values)
        origins = {
            tuple(map(substitution.substitute, path)): (layer.source, line)
            for layer in reversed(self._layers)
            for path, line in layer.document.lines.items()
        }
        for issue in issues:
            path = issue.path
            while path and path not in origins:
                path = path[:-1]
            source, line = origins.get(path, (None, None))
            yield issue._replace(source=source, line=line)


def _locate_issues(layer: Layer, issues: Iterable[ValidationIssue]) -> Iterator[ValidationIssue]:
    for issue in issues:
        line = issue.line or layer.document.get_line_number(issue.path)
        yield issue._replace(source=layer.source, line=line)


def _collect_variables(layers: Sequence[Layer]) -> dict[str, str]:
    """A template's values are defaults."""
    values = {}
    for layer in reversed(layers):
        if not isinstance(variables := layer.document.data.get("variables") or {}, dict):
            layer.raise_error(("variables",), "expected a mapping, such as {flat: 12}")
        for name, value in variables.items():
            if message := find_variable_error(name, value):
                layer.raise_error(("variables", name), message)
            if value is not None:
                values[name] = str(value)
    return values


def _find_misspelled_variables(home: Layer, used_names: set[str]) -> Iterator[ValidationIssue]:
    """With a misspelled name, a home would silently watch the topics of the template's default."""
    names = set(home.document.data.get("variables") or ())
    for name in sorted(names - used_names):
        for match in get_close_matches(name.lower(), used_names - names, n=1):
            yield ValidationIssue(("variables", name), f"it is not used; did you mean '{match}'?")


def _select_inherited_keys(layer: Layer, is_home: bool) -> dict[str, Any]:
    """A template's `home` applies only if it has a variable, or every home would share a name."""
    data = layer.document.data
    skipped = ["extends", "variables", *(["home"] if not is_home and _has_fixed_name(data) else [])]
    return {key: value for key, value in data.items() if key not in skipped}


def _has_fixed_name(data: dict[str, Any]) -> bool:
    return isinstance(name := data.get("home"), str) and not REFERENCE_PATTERN.search(name)


def _merge(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overrides.items():
        if key not in base:
            merged[key] = value
        elif value == REMOVE:
            del merged[key]
        elif isinstance(value, dict) and isinstance(base[key], dict):
            merged[key] = _merge(base[key], value)
        elif value is not None:  # a blank key never removes a sensor
            merged[key] = value
    return merged


def read_templates(path: Path, content: bytes, root: Path | None = None) -> list[Layer]:
    """Return the templates of the file at `path`, up to the first error, which loading reports."""
    templates: list[Layer] = []
    with suppress(HomeError):
        home = Layer(str(path), parse_document(content, str(path)))
        templates.extend(iterate_templates(home, path.parent, root))
    return templates


def find_template_paths(contents: Mapping[Path, bytes], root: Path | None) -> set[str]:
    """Return the real path of each file that one in `contents` extends, unless it is a home too."""
    extending_paths: dict[tuple[Path, str], Path] = {}
    for path, content in contents.items():
        with suppress(HomeError):
            name = parse_document(content, str(path)).data.get("extends")
            extending_paths.setdefault((path.parent, str(name)), path)
    template_paths: set[str] = set()
    for path in extending_paths.values():
        layers = {os.path.realpath(t.source): t for t in read_templates(path, contents[path], root)}
        if os.path.realpath(path) not in layers:  # a cycle must be loaded, and so reported
            template_paths.update(key for key in layers if not _is_also_home(layers[key], root))
    return template_paths


def _is_also_home(template: Layer, root: Path | None) -> bool:
    """Whether a file that another extends is a home too, which must still be watched.

    It is one if it has a fixed `home`, or if it gives values to all the variables of a template.
    """
    data = template.document.data
    if not (_has_fixed_name(data) or (data.get("extends") and data.get("variables"))):
        return False
    try:
        TemplatedHome(template, Path(template.source).parent, root)
    except HomeError as error:  # any other error must be reported, and leave the home running
        return not any(issue.is_missing_value for issue in error.problems)
    return True
