"""The entries and comments that `edged init` and `edged import` generate."""

from dataclasses import dataclass, field
from typing import Any

from edged.config.fields import ensure_list
from edged.config.validation_errors import KeyPath
from edged.config.yaml_document import read_document
from edged.interop.yaml_writer import format_document, update_document

_SECTION_NAMES = ("context", "causes", "sensors", "alerts", "recipients")


@dataclass
class CommentedEntry:
    keys: dict[str, Any]
    comment: str = ""


@dataclass
class GeneratedHome:
    header: list[str] = field(default_factory=list)  # comment paragraphs
    settings: dict[str, Any] = field(default_factory=dict)
    setting_comments: dict[str, str] = field(default_factory=dict)
    context: dict[str, CommentedEntry] = field(default_factory=dict)
    causes: dict[str, CommentedEntry] = field(default_factory=dict)
    sensors: dict[str, CommentedEntry] = field(default_factory=dict)
    alerts: dict[str, CommentedEntry] = field(default_factory=dict)
    recipients: dict[str, CommentedEntry] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # printed, and appended to the header

    @property
    def sections(self) -> dict[str, dict[str, CommentedEntry]]:
        """The sections that have entries."""
        return {name: entries for name in _SECTION_NAMES if (entries := getattr(self, name))}

    @property
    def is_empty(self) -> bool:
        return not (self.settings or self.sections)

    def to_data(self) -> dict[str, Any]:
        return self._merge_into_data({})

    def to_yaml(self) -> str:
        data = self.to_data()
        return format_document(data, self._collect_comments(), [*self.header, *self.notes])

    def insert_into_yaml(self, text: str) -> str:
        """Return the home file `text` with these entries added. Only a setting is replaced."""
        existing = read_document(text).data
        data, insert_only = (
            self._merge_into_data(existing),
            existing.keys().isdisjoint(self.settings),
        )
        return update_document(text, data, self._collect_comments(), insert_only=insert_only)

    def _merge_into_data(self, existing: dict[str, Any]) -> dict[str, Any]:
        data = self.settings | existing | self.settings
        for section_name, entries in self.sections.items():
            section = data[section_name] = dict(data.get(section_name) or {})
            for name, entry in entries.items():
                keys = (section.get(name) or {}) | entry.keys
                if name in section and "event" in entry.keys:
                    # An alert without `event` refers to the cause of the same name.
                    old_event = (section[name] or {}).get("event") or name
                    keys["event"] = [*ensure_list(old_event), *entry.keys["event"]]
                if name in section and "backstop_rules" in entry.keys:
                    old_rules = (section[name] or {}).get("backstop_rules") or []
                    keys["backstop_rules"] = [*old_rules, *entry.keys["backstop_rules"]]
                section[name] = keys
        return data

    def _collect_comments(self) -> dict[KeyPath, str]:
        comments: dict[KeyPath, str] = {(key,): text for key, text in self.setting_comments.items()}
        return comments | {
            (section_name, name): entry.comment
            for section_name, entries in self.sections.items()
            for name, entry in entries.items()
        }
