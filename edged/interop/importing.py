"""Detects the format of a file for `edged import`, and converts it into a home."""

import re
from pathlib import Path

from edged.errors import InputError
from edged.interop.files import read_bytes, read_text
from edged.interop.generated_home import GeneratedHome


def import_file(
    path: Path, statestream: str | None = None, keeps_entities: bool = False
) -> GeneratedHome:
    """Convert a BIF, XMLBIF or XDSL network, or Home Assistant's YAML configuration."""
    content = read_bytes(path)
    suffix = path.suffix.lower()
    if suffix in {".xml", ".xmlbif", ".bifxml", ".xdsl"} or re.match(rb"\W{0,9}<", content):
        from edged.interop.networks.xml_formats import read_xml_network

        return read_xml_network(content, path).generate_home()
    if suffix == ".bif" or re.search(rb"(?i)[\r\n]variable\s+\S+\s*\{", content):
        from edged.interop.networks.bif import read_bif

        return read_bif(read_text(path), path).generate_home()
    if suffix in {".net", ".dsl", ".dne", ".uai", ".gz"}:
        raise InputError(f"{path}: unsupported format {suffix}; use BIF, XMLBIF or XDSL")

    from edged.interop.bayesian.convert import import_bayesian

    return import_bayesian(path, statestream, keeps_entities)
