"""Parses the Bayesian Interchange Format, as written by bnlearn, pgmpy, pyAgrum and JavaBayes."""

import re
from collections.abc import Iterator
from pathlib import Path

from edged.errors import InputError
from edged.interop.networks.network import ImportedNetwork

# A state may be nearly anything, such as `<5` or `Asy/Patch`, so only delimiters are special.
_TOKEN = re.compile(
    r"""//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)|\bproperty\s(?:"[^"\n]*"|[^;"])*+;?
      |(?P<mark>[{};])|"(?P<quoted>[^"\n]*)"|(?P<word>[()|\[\]]|(?:(?!//|/\*)[^\s{};,()|\[\]"])+)""",
    re.VERBOSE,
)

Statement = list[str]


def read_bif(text: str, path: Path) -> ImportedNetwork:
    network = ImportedNetwork(path)
    tables = []
    for line_number, head, body in _parse_blocks(text, path):
        match [word.lower() for word in head[:1]] + head[1:]:
            case ["variable", name]:
                network.declare_variable(name, _parse_states(network, name, body))
            case ["probability", "(", name, *parents, ")"]:
                tables.append((name, [parent for parent in parents if parent != "|"], body))
            case _:
                raise InputError(
                    f"{path}:{line_number}: expected network, variable or probability, "
                    f"not '{' '.join(head)[:60]}'"
                )
    for name, parents, body in tables:
        variable = network.set_parents(name, parents)
        variable.rows = _parse_rows(network, name, body)
    return network


def _parse_blocks(text: str, path: Path) -> Iterator[tuple[int, Statement, list[Statement]]]:
    """Yield each `head { statement; … }`, with the line number of its opening brace.

    The `network` block is not yielded. It may enclose the others, or precede them.
    """
    head: Statement = []
    body: list[Statement] = [[]]
    depth, line_number, counted_offset = 0, 1, 0
    is_in_network = False
    for token in _TOKEN.finditer(text):
        if token.lastgroup is None:
            continue
        value = token[token.lastgroup]
        if token.lastgroup != "mark":
            (body[-1] if depth else head).append(value)
        elif value == ";":
            body.append([])
            if is_in_network and not depth:
                head = []  # a statement of the network itself
        elif value == "{" and not (depth or is_in_network) and _is_network_head(head):
            is_in_network, head = True, []
        elif value == "}" and is_in_network and not depth:
            is_in_network, head = False, []
        elif value == "{":
            depth += 1
            if depth == 1:
                line_number += text.count("\n", counted_offset, token.start())
                counted_offset = token.start()
        else:
            depth -= 1
            if depth < 0:
                raise InputError(f"{path}:{line_number}: unmatched }} after this block")
            if depth == 0:
                yield line_number, head, [statement for statement in body if statement]
                head, body = [], [[]]
    if depth or head or is_in_network:
        raise InputError(f"{path}:{line_number}: the file ends inside a block; it may be truncated")


def _is_network_head(head: Statement) -> bool:
    return bool(head) and head[0].lower() == "network"


def _parse_states(network: ImportedNetwork, name: str, body: list[Statement]) -> list[str]:
    match body:
        case [["type", "discrete", "[", count, "]", *states]]:
            if count != str(len(states)):
                raise network.create_error(name, f"it lists {len(states)} states, not {count}")
            return states
    raise network.create_error(name, "expected `type discrete [ N ] { states };`")


def _parse_rows(network: ImportedNetwork, name: str, body: list[Statement]) -> list[list[float]]:
    width, count = len(network.variables[name].states), network.count_rows(name)
    combinations = list(network.iterate_parent_states(name))
    rows: dict[tuple[str, ...], list[float]] = {}
    default = None
    for statement in body:
        match statement:
            case ["table", *texts]:
                # Unlike in the XML formats, the variable's own state varies slowest.
                probabilities = network.parse_probabilities(name, texts, width * count)
                rows |= {
                    values: probabilities[index::count] for index, values in enumerate(combinations)
                }
            case ["default", *texts]:
                default = network.parse_probabilities(name, texts, width)
            case ["(", *rest] if ")" in rest:
                end = rest.index(")")
                if (values := tuple(rest[:end])) in rows:
                    raise network.create_error(
                        name, f"the row for ({', '.join(values)}) is duplicated"
                    )
                rows[values] = network.parse_probabilities(name, rest[end + 1 :], width)
            case _:
                raise network.create_error(
                    name, f"'{' '.join(statement)[:60]}' is not a row of a table"
                )
    for values in rows.keys() - combinations:
        raise network.create_error(name, f"its parents have no states ({', '.join(values)})")
    table = []
    for values in combinations:
        if (row := rows.get(values, default)) is None:
            raise network.create_error(name, f"the row for ({', '.join(values)}) is missing")
        table.append(row)
    return table
