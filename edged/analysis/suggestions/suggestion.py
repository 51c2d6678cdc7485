"""A proposed change of the home file, with its evidence and its price in plain text."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from zlib import crc32

from edged.analysis.learning.pending_changes import ConfigChange

if TYPE_CHECKING:
    from edged.analysis.learning.latency_regressions import LatencyRegression


@dataclass(frozen=True)
class Suggestion:
    """One with no `changes` is advice only."""

    name: str
    title: str
    evidence: str
    price: str = ""
    advice: str = ""
    changes: tuple[ConfigChange, ...] = ()
    regressions: "tuple[LatencyRegression, ...]" = ()

    @property
    def id(self) -> str:
        """The name and a hash of the changes, so that consent to an id is consent to one edit."""
        edits = repr([(change.path, change.after) for change in self.changes])
        return f"{self.name}-{crc32(edits.encode()) & 0xFFFF:04x}" if self.changes else self.name

    @property
    def loses_real_incident(self) -> bool:
        return any(case.time is not None and case.after is None for case in self.regressions)

    def to_json(self) -> dict[str, Any]:
        """Return the `--json` result. Its keys are a public interface, so each is listed here."""
        return {
            "id": self.id,
            "title": self.title,
            "evidence": self.evidence,
            "price": self.price,
            "advice": self.advice,
            "changes": [change.to_json() for change in self.changes],
            "later": [case.to_json() for case in self.regressions],
            "loses_real_incident": self.loses_real_incident,
        }
