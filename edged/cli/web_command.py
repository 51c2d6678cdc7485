"""`edged web` serves the web console."""

import argparse
import os
import re
from importlib.util import find_spec
from pathlib import Path

from edged.cli.daemon_options import (
    add_broker_options,
    add_home_assistant_options,
    add_state_dir,
    settings_from,
)
from edged.errors import InputError

MIN_SECRET_LENGTH = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The password is EDGED_WEB_PASSWORD, a file, or one that is generated and shown at the "
        "first start. EDGED_WEB_TOKEN enables the JSON API. The broker is used to find devices."
    )
    add, get_variable = parser.add_argument, os.environ.get
    add_state_dir(parser)
    add("--host", default=get_variable("EDGED_WEB_HOST") or "127.0.0.1", help="(127.0.0.1)")
    add("--port", type=int, default=get_variable("EDGED_WEB_PORT") or 8099, help="(8099)")
    for option, metavar, description in (
        ("allow-host", "NAMES", "further host names that browsers use, separated by commas"),
        ("path-prefix", "PATH", "serve under this path, such as /edged"),
        ("config-dir", "DIR", "holds the home files; nothing outside it is read"),
        ("data-dir", "DIR", "for the password's hash and the sessions (STATE_DIR/web)"),
        ("web-password-file", "FILE", "holds the console's password"),
    ):
        variable = f"EDGED_WEB_{option.removeprefix('web-').replace('-', '_').upper()}"
        add(f"--{option}", metavar=metavar, default=get_variable(variable, ""), help=description)
    add_broker_options(parser)
    add_home_assistant_options(parser)


def validate_web_options(port: int) -> None:
    if not all(map(find_spec, ("starlette", "uvicorn", "jinja2"))):
        raise InputError("the console needs its extra: in edged's checkout, pip install '.[web]'")
    if not 1 <= port <= 65535:
        raise InputError(f"--port: must be from 1 to 65535, got {port}")


def run(args: argparse.Namespace) -> int:
    validate_web_options(args.port)

    import asyncio

    from edged.daemon import paths
    from edged.daemon.client import find_state_dir
    from edged.web.options import ConsoleOptions
    from edged.web.server import serve_console

    path_prefix = f"/{args.path_prefix.strip('/ ')}".rstrip("/")
    if not re.fullmatch(r"(/[A-Za-z0-9_-]+)*", path_prefix):
        raise InputError("--path-prefix: use letters, digits, _ and -, as in /edged")
    settings = settings_from(args)
    if (
        settings.state_dir
        or paths.SERVICE_STATE_DIR.exists()
        or any(paths.get_user_state_root().glob("*/"))
    ):
        state_dir = find_state_dir(settings.state_dir)
    else:  # no daemon has run yet
        host, port, *_ = settings.address
        state_dir = paths.get_default_state_dir(host, port, settings.prefix)
    if not args.data_dir:  # as the daemon would create it, so that the history stays private
        state_dir.mkdir(0o700, parents=True, exist_ok=True)
    options = ConsoleOptions(
        state_dir,
        Path(args.data_dir).expanduser() if args.data_dir else state_dir / "web",
        settings,
        Path(args.config_dir).expanduser().resolve() if args.config_dir else None,
        args.host,
        args.port,
        path_prefix,
        frozenset(args.allow_host.lower().replace(",", " ").split()),
        _read_password(args.web_password_file),
        _validate_secret(os.environ.get("EDGED_WEB_TOKEN"), "EDGED_WEB_TOKEN"),
    )
    asyncio.run(serve_console(options, lambda line: print(line, flush=True)))
    return 0


def _read_password(file_name: str) -> str | None:
    password = os.environ.get("EDGED_WEB_PASSWORD")
    if file_name:
        try:
            password = Path(file_name).expanduser().read_text("utf-8-sig")
        except OSError as error:
            raise InputError(f"the web password file cannot be read: {error.strerror}") from None
        except UnicodeError:
            raise InputError("the web password file is not UTF-8 text; save it as UTF-8") from None
        if not (password.strip() and password.strip().isprintable()):
            raise InputError("the web password file must hold one line of UTF-8 text")
    return _validate_secret(password, "the web password")


def _validate_secret(secret: str | None, name: str) -> str | None:
    if secret and len(secret.strip()) < MIN_SECRET_LENGTH:
        raise InputError(f"{name} must have at least {MIN_SECRET_LENGTH} characters")
    return secret.strip() if secret else None
