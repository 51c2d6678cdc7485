"""Writes YAML: `format_document` creates a file and `update_document` edits an existing one."""

from edged.interop.yaml_writer.editor import update_document
from edged.interop.yaml_writer.formatter import format_document

__all__ = ["format_document", "update_document"]
