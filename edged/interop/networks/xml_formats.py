"""Parses XMLBIF 0.3 and GeNIe's XDSL."""

import math
from itertools import accumulate, pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

from edged.errors import InputError
from edged.interop.networks.network import ImportedNetwork


def read_xml_network(content: bytes, path: Path) -> ImportedNetwork:
    try:
        root = fromstring(content.lstrip())
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: not well-formed XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    network = ImportedNetwork(path)
    if root.tag == "bif":
        _read_xmlbif(root, network)
    elif root.tag == "smile":
        _read_xdsl(root, network)
    else:
        raise InputError(f"{path}: expected <BIF> (XMLBIF) or <smile> (XDSL), not <{root.tag}>")
    return network


def _get_child_texts(element: Element, tag: str) -> list[str]:
    return [(child.text or "").strip() for child in element.findall(tag)]


def _split_child_text(element: Element, tag: str) -> list[str]:
    return element.findtext(tag, "").split()


def _read_xmlbif(root: Element, network: ImportedNetwork) -> None:
    utility_names = set()
    for element in root.iter("variable"):
        name = element.findtext("name", "").strip()
        kind = element.get("TYPE", element.get("type", "nature"))
        if kind == "utility":
            utility_names.add(name)
            network.omit_utility_node(name)
            continue
        if kind == "decision":
            raise network.create_error(name, "decision nodes are not supported; use a chance node")
        network.declare_variable(
            name, _get_child_texts(element, "outcome") or _get_child_texts(element, "value")
        )
    for element in [*root.iter("definition"), *root.iter("probability")]:
        name = element.findtext("for", "").strip()
        if name in utility_names:
            continue
        variable = network.set_parents(name, _get_child_texts(element, "given"))
        variable.rows = network.parse_rows(
            name, _split_child_text(element, "table"), network.count_rows(name)
        )


def _read_xdsl(root: Element, network: ImportedNetwork) -> None:
    if root.find("dynamic") is not None:
        raise InputError(f"{network.path}: dynamic networks are not supported; unroll it in GeNIe")
    nodes = {}
    for node in root.findall("nodes/*"):
        name = node.get("id", "")
        if node.tag in ("utility", "mau", "maux"):
            network.omit_utility_node(name)
        elif node.tag in ("cpt", "deterministic", "noisymax"):
            network.declare_variable(name, [state.get("id", "") for state in node.findall("state")])
            nodes[name] = node
        else:
            raise network.create_error(
                name, f"<{node.tag}> nodes are not supported; use a chance node"
            )
    # In GeNIe's tables the last parent varies fastest. aGrUM lists the parents in reverse order.
    is_from_agrum = any(genie.get("app", "").startswith("aGrUM") for genie in root.iter("genie"))
    for name, node in nodes.items():
        variable = network.set_parents(
            name, _split_child_text(node, "parents")[:: -1 if is_from_agrum else 1]
        )
        if node.tag == "cpt":
            texts = _split_child_text(node, "probabilities")
            variable.rows = network.parse_rows(name, texts, network.count_rows(name))
        elif node.tag == "deterministic":
            variable.rows = _build_deterministic_rows(
                network, name, _split_child_text(node, "resultingstates")
            )
        else:
            variable.rows = _build_noisy_max_rows(network, name, node)


def _build_deterministic_rows(
    network: ImportedNetwork, name: str, results: list[str]
) -> list[list[float]]:
    states = network.variables[name].states
    if len(results) != network.count_rows(name) or not set(results) <= set(states):
        raise network.create_error(
            name, "<resultingstates> must name one of its states for each row"
        )
    return [[float(state == result) for state in states] for result in results]


def _build_noisy_max_rows(network: ImportedNetwork, name: str, node: Element) -> list[list[float]]:
    """Expand a noisy-MAX node: the maximum of the parent effects and the leak, strongest first."""
    parents = [network.variables[parent].states for parent in network.variables[name].parents]
    *columns, leak = network.parse_rows(
        name, _split_child_text(node, "parameters"), sum(map(len, parents)) + 1
    )
    strengths = _split_child_text(node, "strengths")
    effects = []
    for states, (start, end) in zip(
        parents, pairwise(accumulate(map(len, parents), initial=0)), strict=True
    ):
        order = strengths[start:end]
        if set(order) != set(map(str, range(len(states)))):
            raise network.create_error(name, "<strengths> must order the states of each parent")
        effects.append(
            {states[int(index)]: columns[start + rank] for rank, index in enumerate(order)}
        )

    rows = []
    for values in network.iterate_parent_states(name):
        distributions = [
            leak,
            *(effect[value] for effect, value in zip(effects, values, strict=True)),
        ]
        cumulative = [
            math.prod(sum(row[index:]) for row in distributions) for index in range(len(leak) + 1)
        ]
        rows.append(
            [min(1.0, max(0.0, current - weaker)) for current, weaker in pairwise(cumulative)]
        )
    return rows
