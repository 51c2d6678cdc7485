"""Memoised query results, bounded in total however many homes there are."""

from collections.abc import Hashable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from edged.model.component import ComponentModel

Result = TypeVar("Result")

MAX_RESULT_COUNT = 1024


class ResultCache(Generic[Result]):
    """A model's results are freed with it. A full cache is emptied."""

    def __init__(self) -> None:
        self._results: WeakKeyDictionary[ComponentModel, dict[Hashable, Result]]
        self._results = WeakKeyDictionary()
        self._count = 0

    def get(self, model: ComponentModel, key: Hashable) -> Result | None:
        results = self._results.get(model)
        return results.get(key) if results else None

    def put(self, model: ComponentModel, key: Hashable, result: Result) -> None:
        if self._count >= MAX_RESULT_COUNT:
            self._results, self._count = WeakKeyDictionary(), 0
        self._results.setdefault(model, {})[key] = result
        self._count += 1
