"""The daemon's settings: options override EDGED_* variables, which override a settings file."""

import os
import re
import ssl
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from dotenv.parser import parse_stream
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from edged.errors import InputError, format_suggestion
from edged.mqtt.endpoint import Address, Endpoint, ProtocolChoice, parse_address

if TYPE_CHECKING:
    from edged.interop.home_assistant.endpoint import HomeAssistantEndpoint


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="EDGED_", env_file_encoding="utf-8-sig", hide_input_in_errors=True, frozen=True
    )

    broker: str = "mqtt://127.0.0.1:1883"
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    protocol: ProtocolChoice = "auto"
    client_id: str | None = Field(None, max_length=200)
    keepalive: int = Field(5, ge=1, le=3600)
    max_packet_size: int | None = Field(None, ge=256, le=1 << 28)
    prefix: str = Field("edged", min_length=1, max_length=200)
    state_dir: Path | None = None
    history_mb: float = Field(256, ge=0.1, le=1e6)
    discovery_prefix: str = Field("homeassistant", max_length=200)
    metrics_port: int | None = Field(None, ge=1, le=65535)
    metrics_host: str = "127.0.0.1"
    heartbeat_url: SecretStr | None = None
    heartbeat_url_file: Path | None = None
    home_assistant: str | None = None
    home_assistant_token: SecretStr | None = None
    home_assistant_token_file: Path | None = None
    home_assistant_ca_file: Path | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "console", "json"] = "auto"

    @field_validator("*", mode="before")
    @classmethod
    def _normalize_value(cls, value: Any, info: Any) -> Any:
        if value == "" and info.field_name != "discovery_prefix":  # blank disables discovery
            return cls.model_fields[info.field_name].default
        if info.field_name in ("log_level", "log_format", "protocol"):
            return str(value).strip().lower()
        return value

    @field_validator("broker")
    @classmethod
    def _validate_broker(cls, url: str) -> str:
        parse_address(url)
        return url

    @field_validator("prefix", "discovery_prefix")
    @classmethod
    def _validate_prefix(cls, topic: str) -> str:
        trimmed = topic.strip("/ ")
        if set(topic) & set("+#$") or not topic.isprintable() or (topic and not trimmed):
            raise ValueError("it must be a plain topic such as 'edged', without + # or $")
        return trimmed

    @property
    def address(self) -> Address:
        return parse_address(self.broker)

    @property
    def has_broker(self) -> bool:
        """Whether `broker` was set, rather than left at its default."""
        return "broker" in self.model_fields_set

    @property
    def status_topic(self) -> str:
        return f"{self.prefix}/status"

    def build_endpoint(self) -> Endpoint:
        """Reads the password and certificate files, and raises InputError if one is unusable."""
        username = self.username or self.address.username
        password = self.password.get_secret_value() if self.password else self._read_password_file()
        if password and not username:
            raise InputError("a password needs a user name: add --username or EDGED_USERNAME")
        tls_context = self._build_tls_context()
        return Endpoint(
            self.address, self.protocol, self.keepalive, username, password or None, tls_context
        )

    def build_home_assistant_endpoint(self) -> "HomeAssistantEndpoint | None":
        """Raises InputError if the URL, the token or the certificate file is unusable."""
        if not self.home_assistant:
            return None
        from edged.interop.home_assistant.endpoint import build_endpoint

        return build_endpoint(
            self.home_assistant,
            self.home_assistant_token,
            self.home_assistant_token_file,
            self.home_assistant_ca_file,
        )

    def read_heartbeat_url(self) -> str | None:
        if self.heartbeat_url_file:
            from edged.notify.urls import read_url_file

            url = read_url_file(self.heartbeat_url_file)
        elif self.heartbeat_url:
            url = self.heartbeat_url.get_secret_value().strip()
        else:
            return None
        if not re.fullmatch(r"(?i)https?://[^\s/@]+(/\S*)?", url):
            raise InputError("write the heartbeat URL as https://HOST/PATH, with no user name")
        return url

    def _build_tls_context(self) -> ssl.SSLContext | None:
        files = [path for path in (self.ca_file, self.cert_file, self.key_file) if path]
        if not self.address.tls:
            if files:
                raise InputError(
                    "certificates are only used with TLS: write the broker as mqtts://"
                )
            return None
        if self.key_file and not self.cert_file:
            raise InputError("--key-file needs --cert-file")
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            names = ", ".join(map(str, files))
            raise InputError(
                f"cannot use {names}: {error.strerror}; they must be PEM, with an unencrypted key"
            ) from None
        return context

    def _read_password_file(self) -> str:
        path = self.password_file
        if path is None and (credentials := os.environ.get("CREDENTIALS_DIRECTORY")):
            path = next(Path(credentials).glob("mqtt_password"), None)
        try:
            return path.read_text("utf-8-sig").strip("\r\n") if path else ""
        except OSError as error:
            # The path is omitted, because users sometimes pass the password itself.
            raise InputError(f"the password file cannot be read: {error.strerror}") from None
        except UnicodeError:
            raise InputError("the password file is not UTF-8 text; save it as UTF-8") from None


def load_settings(file: Path | None = None, **options: Any) -> Settings:
    """`file` holds EDGED_NAME=value lines, as systemd's EnvironmentFile does."""
    if file is not None and not file.is_file():
        raise InputError(f"{file}: no such settings file")
    try:
        if file:
            _validate_settings_file(file)
        return Settings(_env_file=file, **options)  # type: ignore[call-arg]
    except UnicodeError:
        raise InputError(f"{file}: not UTF-8 text; save it as UTF-8") from None
    except ValidationError as error:
        messages = [_format_validation_error(details, file) for details in error.errors()]
        raise InputError("\n".join(messages)) from None


def _validate_settings_file(file: Path) -> None:
    """Reject lines that pydantic-settings would ignore, without echoing a possible password."""
    with file.open(encoding="utf-8-sig") as text:
        for line in parse_stream(text):
            location, key = f"{file}:{line.original.line}", (line.key or "").upper()
            if line.error or (key and line.value is None):
                raise InputError(f"{location}: write each setting as EDGED_NAME=value")
            if key.lower() in Settings.model_fields:
                raise InputError(f"{location}: write it as EDGED_{key}")


def _format_validation_error(error: Any, file: Path | None) -> str:
    name = str(error["loc"][0])
    if error["type"] == "extra_forbidden":
        known = [f"EDGED_{field.upper()}" for field in Settings.model_fields]
        return f"{file}: no setting '{name.upper()}'{format_suggestion(name, known)}"
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"--{name.replace('_', '-')} (EDGED_{name.upper()}): {reason}"
