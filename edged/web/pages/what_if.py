"""The What if screen. Its query string holds the scenario, so that a scenario can be linked to."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from edged.analysis.check.alert_evaluator import extract_component
from edged.analysis.explain import what_if
from edged.analysis.heat_map import compute_heat_map
from edged.analysis.network_layout import assign_columns, find_drawn_parents
from edged.analysis.scenario import parse_scenario
from edged.analysis.simulation import find_first_alerts
from edged.config.network import Component, find_components
from edged.config.panel_modes import ARMED_AWAY, ARMED_HOME, ARMED_NIGHT, DISARMED
from edged.config.schema import Home
from edged.config.values import HOUR, OFF, ON
from edged.web.console import get_console, get_home_name, render_home_page

DURATIONS = {"0s": "Just now", "30s": "30 s", "2min": "2 min", "10min": "10 min"}
GAP_WIDTH = 0.4  # between two columns, relative to a column; console.css has the same value


class Edge(NamedTuple):
    path: str  # in SVG, in percent of the drawing
    parent: str
    child: str
    strength: float


class Drawing(NamedTuple):
    component: Component
    columns: list[list[str]]
    edges: list[Edge]


def _build_drawing(home: Home, component: Component) -> Drawing:
    """Contexts are left out, because they are the controls above the drawing."""
    extracted = extract_component(home, component)
    parents = {
        child: [name for name in names if name not in home.context]
        for child, names in find_drawn_parents(extracted).items()
    }
    columns = assign_columns(extracted, parents)
    width = 100 / (len(columns) + GAP_WIDTH * (len(columns) - 1))
    positions = {
        name: (column_index * width * (1 + GAP_WIDTH), 100 * (row_index + 0.5) / len(column))
        for column_index, column in enumerate(columns)
        for row_index, name in enumerate(column)
    }
    edges = []
    for child, names in parents.items():
        detects = home.sensors[child].detects if child in home.sensors else {}
        for parent in names:
            (left, start_y), (end_x, end_y) = positions[parent], positions[child]
            middle = (left + width + end_x) / 2
            path = (
                f"M{left + width:.1f} {start_y:.1f}C{middle:.1f} {start_y:.1f} "
                f"{middle:.1f} {end_y:.1f} {end_x:.1f} {end_y:.1f}"
            )
            edges.append(Edge(path, parent, child, detects.get(parent, 0.4)))
    return Drawing(component, columns, edges)


def _list_context_choices(home: Home, name: str) -> list[str]:
    """The first is the default. `unknown` stands for any value that no prior depends on."""
    if name == home.panel:
        return [DISARMED, ARMED_HOME, ARMED_NIGHT, ARMED_AWAY]
    conditions = (when.conditions for cause in home.causes.values() for when in cause.when)
    values = list(dict.fromkeys(value for entry in conditions for value in entry.get(name, ())))
    if values and set(values) <= {ON, OFF}:
        return [OFF, ON]
    return values and ["unknown", *values]


def _evaluate_scenario(home: Home, query: Mapping[str, str]) -> dict[str, Any]:
    choices = {name: found for name in home.context if (found := _list_context_choices(home, name))}
    defaults = {name: values[0] for name, values in choices.items()} | {
        name: "unknown" if sensor.states else "clear" for name, sensor in home.sensors.items()
    }
    given = {name: query.get(f"v.{name}", default) for name, default in defaults.items()}
    active = [name for name in home.sensors if given[name] != defaults[name]]
    after = query.get("after", "0s")
    drawings = [_build_drawing(home, part) for part in find_components(home) if part.alerts]
    pairs = [
        (alert, sensor)
        for drawing in drawings
        for alert in drawing.component.alerts
        for sensor in drawing.component.sensors
        if not {*home.sensors[sensor].detects, *home.sensors[sensor].given}.isdisjoint(
            cause for cause, _ in home.get_event_terms(alert)
        )
    ]
    pair = next((p for p in pairs if "/".join(p) == query.get("map")), pairs[0] if pairs else None)
    return {
        "home": home,
        "choices": choices,
        "given": given,
        "active": active,
        "after": after,
        "durations": DURATIONS,
        "drawings": drawings,
        "explanation": what_if(home, given, after),
        "first_alerts": find_first_alerts(home, given, HOUR),
        "pairs": pairs,
        "pair": pair,
        "heat_map": pair and compute_heat_map(home, *pair, parse_scenario(home, given).context),
    }


async def show_what_if(request: Request) -> Response:
    home = await get_console(request).load_home(get_home_name(request))
    values = await get_console(request).jobs.run_analysis(
        _evaluate_scenario, home, request.query_params
    )
    return await render_home_page(request, "what_if.html", **values)
