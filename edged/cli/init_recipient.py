"""The part of `edged init` that sets up the owner's phone. It contacts no server."""

import os
import stat
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from edged.errors import InputError
from edged.interop.generated_home import CommentedEntry
from edged.notify.urls import PUBLIC_NTFY_SERVER, generate_ntfy_url

RECIPIENT_NAME = "owner"


class PhoneSetup(NamedTuple):
    server: str
    url: str
    topic: str
    url_path: Path

    def build_entry(self) -> CommentedEntry:
        keys = {"url_file": f"{self.url_path.parent.name}/{self.url_path.name}"}
        return CommentedEntry(keys, "Your phone, through ntfy. Keep that file secret.")


def ask_for_ntfy_server(prompt_user: Callable[[str], str]) -> str | None:
    question = (
        "\nSend alerts to your phone with the free ntfy app? They would pass through "
        f"{PUBLIC_NTFY_SERVER}.\nType yes, or the address of your own ntfy server. [no] "
    )
    while (answer := prompt_user(question).strip()).lower() not in ("", "-", "n", "no"):
        if answer.lower() in ("y", "yes"):
            return PUBLIC_NTFY_SERVER
        try:
            if "://" in answer:
                generate_ntfy_url(answer)
                return answer
        except InputError:
            pass
        question = "Type yes, no, or an address such as https://ntfy.example.org. [no] "
    return None


def plan_phone_setup(server: str, home_path: Path) -> PhoneSetup:
    url, topic = generate_ntfy_url(server)
    url_path = home_path.parent / "secrets" / f"{home_path.name.partition('.')[0]}-{RECIPIENT_NAME}"
    if os.path.lexists(url_path):
        raise InputError(f"{url_path} exists, and edged never overwrites it; move it first")
    return PhoneSetup(server, url, topic, url_path)


def write_url_file(setup: PhoneSetup) -> None:
    """In a setgid directory, such as the service's, the group is the daemon's and may read it."""
    directory = setup.url_path.parent
    is_shared = directory.parent.stat().st_mode & stat.S_ISGID
    directory.mkdir(0o750 if is_shared else 0o700, exist_ok=True)
    opener = partial(os.open, mode=0o640 if is_shared else 0o600)
    with open(setup.url_path, "x", opener=opener) as file:
        print(setup.url, file=file)


def format_instructions(setup: PhoneSetup | None, home_path: Path) -> str:
    if not setup:
        return "Alerts go only to MQTT. To be woken by them, see docs/notifications.md."
    return (
        "Install the ntfy app on your phone, and subscribe to this topic. Anybody who knows its\n"
        "name can read and acknowledge your alerts.\n"
        f"  Server: {setup.server}\n  Topic:  {setup.topic}\n"
        f"Then try it: edged notify test {home_path} --urgency critical"
    )
