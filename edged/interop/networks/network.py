"""A Bayesian network read from a file, and its conversion into a home."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from edged.config.fields import NAME_PATTERN
from edged.errors import InputError, format_suggestion
from edged.interop.generated_home import CommentedEntry, GeneratedHome
from edged.interop.text import NameAllocator, slugify

MAX_PROBABILITY_COUNT = 200_000  # over all tables; noisy-MAX nodes and `default` rows expand


@dataclass
class NetworkVariable:
    states: list[str]
    parents: list[str] = field(default_factory=list)
    rows: list[list[float]] | None = None  # in the order of iterate_parent_states


class ImportedNetwork:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.variables: dict[str, NetworkVariable] = {}
        self.notes: list[str] = []
        self._probability_count = 0

    def create_error(self, name: str, message: str) -> InputError:
        return InputError(f"{self.path}: variable '{name}': {message}")

    def omit_utility_node(self, name: str) -> None:
        self.notes.append(f"The utility node '{name}' is omitted: it has no probability.")

    def declare_variable(self, name: str, states: list[str]) -> None:
        if name in self.variables:
            raise self.create_error(name, "it is declared twice")
        if len(states) < 2 or len(set(states)) < len(states):
            raise self.create_error(name, "expected two or more distinct states")
        self.variables[name] = NetworkVariable(states)

    def set_parents(self, name: str, parents: list[str]) -> NetworkVariable:
        for other in [name, *parents]:
            if other not in self.variables:
                raise self.create_error(
                    other, f"it is not declared{format_suggestion(other, self.variables)}"
                )
        variable = self.variables[name]
        if variable.rows is not None:
            raise self.create_error(name, "it has two tables")
        variable.parents = parents
        self._probability_count += self.count_rows(name) * len(variable.states)
        if self._probability_count > MAX_PROBABILITY_COUNT:
            raise self.create_error(
                name, f"the tables exceed the limit of {MAX_PROBABILITY_COUNT:,} values"
            )
        return variable

    def count_rows(self, name: str) -> int:
        return math.prod(len(self.variables[p].states) for p in self.variables[name].parents)

    def iterate_parent_states(self, name: str) -> Iterator[tuple[str, ...]]:
        """Yield each combination of parent states; the last parent varies fastest."""
        return product(*(self.variables[p].states for p in self.variables[name].parents))

    def parse_probabilities(self, name: str, texts: Iterable[str], count: int) -> list[float]:
        try:
            probabilities = [float(text) for text in texts]
        except ValueError as error:
            raise self.create_error(name, str(error)) from None
        if len(probabilities) != count:
            raise self.create_error(
                name, f"expected {count} probabilities, got {len(probabilities)}"
            )
        if not all(0 <= probability <= 1 for probability in probabilities):
            raise self.create_error(name, "a probability is outside the range 0 to 1")
        return probabilities

    def parse_rows(self, name: str, texts: Sequence[str], count: int) -> list[list[float]]:
        width = len(self.variables[name].states)
        probabilities = self.parse_probabilities(name, texts, count * width)
        return [
            probabilities[start : start + width] for start in range(0, len(probabilities), width)
        ]

    def generate_home(self) -> GeneratedHome:
        if not self.variables:
            raise InputError(f"{self.path}: it declares no variable")
        generated_home = GeneratedHome(notes=self.notes)
        generated_home.header = [
            f"Imported from {self.path.name}. Each variable is a cause. Ask about it with "
            "`edged explain`, or add sensors and alerts to run it."
        ]
        names = NameAllocator(filter(NAME_PATTERN.fullmatch, self.variables))
        home_names = {
            name: name
            if NAME_PATTERN.fullmatch(name)
            else names.allocate_name(slugify(name, "variable"))
            for name in self.variables
        }
        for name, variable in self.variables.items():
            if home_names[name] != name:
                generated_home.notes.append(
                    f"'{name}' is not a valid name, so it becomes {home_names[name]}."
                )
            rows = self._validate_rows(name)
            keys: dict[str, object] = {"states": variable.states}
            if variable.parents:
                keys["given"] = [home_names[parent] for parent in variable.parents]
                keys["table"] = [
                    [*values, row]
                    for values, row in zip(self.iterate_parent_states(name), rows, strict=True)
                ]
            else:
                keys["prior"] = rows[0]
            generated_home.causes[home_names[name]] = CommentedEntry(keys)
        return generated_home

    def _validate_rows(self, name: str) -> list[list[float]]:
        rows = self.variables[name].rows
        if rows is None:
            raise self.create_error(name, "it has no table")
        for values, row in zip(self.iterate_parent_states(name), rows, strict=True):
            if abs(sum(row) - 1) > 0.02:
                subject = f"the row for ({', '.join(values)})" if values else "its table"
                raise self.create_error(name, f"{subject} sums to {sum(row):g}, not 1")
        return rows
