"""The snippets of docs/recipes.md, and an alert to try them with."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[3]
MAPLE = ROOT / "tests" / "cases" / "homes" / "maple.yaml"


def read_recipe(language):
    page = (ROOT / "docs" / "recipes.md").read_text("utf-8")
    [snippet] = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
    return snippet


def start_fire(client):
    client.publish("zigbee2mqtt/Hall smoke", {"smoke": True})
    client.publish("zigbee2mqtt/Kitchen climate", {"temperature": 70})
    return client.wait_for("edged/maple/alerts/fire").json
