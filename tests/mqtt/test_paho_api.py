"""The project uses no private name of paho, so that any 2.x release works."""

import ast
from pathlib import Path

import paho.mqtt
import pytest

ROOT = Path(__file__).parents[2]
NAME_FIELDS = {
    ast.Attribute: "attr",
    ast.FunctionDef: "name",
    ast.ClassDef: "name",
    ast.Name: "id",
    ast.alias: "name",
    ast.ImportFrom: "module",
    ast.Constant: "value",  # for getattr and mock.patch
}


def collect_private_names(nodes):
    values = (getattr(node, NAME_FIELDS[type(node)]) for node in nodes if type(node) in NAME_FIELDS)
    names = (name for value in values if isinstance(value, str) for name in value.split("."))
    return {name for name in names if name[:1] == "_" and name[1:2].isalpha()}


def find_private_uses(source, paho_names):
    """A class that has no base class from paho may use such a name for a member of its own."""
    nodes = list(ast.walk(ast.parse(source)))
    own_nodes = {
        node
        for definition in nodes
        if isinstance(definition, ast.ClassDef)
        and not any(ast.unparse(base).endswith("Client") for base in definition.bases)
        for node in ast.walk(definition)
        if isinstance(node, ast.FunctionDef)
        or (isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self")
    }
    foreign = (node for node in nodes if node not in own_nodes and not isinstance(node, ast.Name))
    return collect_private_names(foreign) & paho_names


@pytest.fixture(scope="module")
def paho_names():
    paths = list(Path(paho.mqtt.__file__).parent.glob("*.py"))
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    return collect_private_names(nodes)


def test_no_file_that_imports_paho_uses_a_private_name_of_it(paho_names):
    uses = {
        str(path.relative_to(ROOT)): find_private_uses(source, paho_names)
        for package in ("edged", "tests", "benchmarks")
        for path in (ROOT / package).rglob("*.py")
        if "paho" in (source := path.read_text()) and path != Path(__file__)
    }
    assert "edged/mqtt/connection.py" in uses
    assert {path: names for path, names in uses.items() if names} == {}


@pytest.mark.parametrize(
    "source",
    [
        "class Buffered(mqtt.Client):\n    def _sock_recv(self, size): ...",
        "client._sock = None",
        "class Connection:\n    def close(self): self.client._sock_close()",
        "from paho.mqtt import _packet",
        "patch('paho.mqtt.client.Client._sock_send')",
    ],
)
def test_a_private_name_is_detected(source, paho_names):
    assert find_private_uses(source, paho_names)
