"""The part of `edged check` that validates each URL, and says whom each alert reaches."""

from pathlib import Path
from typing import NamedTuple

from edged.analysis.check.model_warnings import ModelWarning
from edged.config.schema import Home
from edged.config.validation_errors import ValidationIssue
from edged.config.values import format_duration
from edged.errors import InputError


class RecipientCheck(NamedTuple):
    lines: list[str]
    warnings: list[ModelWarning]
    issues: list[ValidationIssue]  # the URLs that Apprise rejects


def check_recipients(home: Home, path: Path) -> RecipientCheck:
    """Nothing is sent. A home that has no recipients on purpose gets a line, and no warning."""
    result = lines, warnings, _ = RecipientCheck([], [], [])
    if not home.recipients and home.alerts:
        lines.append(
            "It has no recipients, so its alerts reach nobody unless something reads MQTT."
        )
    services = _check_urls(home, path, result) if home.recipients else {}
    for alert in home.alerts:
        recipients = {name: spec for name, spec in home.recipients.items() if spec.receives(alert)}
        steps = [
            (spec.after, f"tells {name}{services.get(name, '')}")
            for name, spec in recipients.items()
        ]
        steps += [
            (a.after, f"runs {name}") for name, a in home.actions.items() if alert in a.alerts
        ]
        texts = [
            f"{text} after {format_duration(after)}" if after else text
            for after, text in sorted(steps, key=lambda step: step[0])
        ]
        lines += [f"{alert} {', '.join(texts)}."] if texts else []
        delay = min((spec.after for spec in recipients.values()), default=None)
        if home.recipients and delay != 0:
            extent = "" if delay is None else f" for {format_duration(delay)}"
            message = f"alert {alert} reaches nobody{extent}: add a recipient without `after`."
            warnings.append(ModelWarning("reaches_nobody", message, alert))
    if home.recipients and all(recipient.service for recipient in home.recipients.values()):
        lines.append("Every recipient needs Home Assistant, so nobody is told when it is down.")
    return result


def _check_urls(home: Home, path: Path, result: RecipientCheck) -> dict[str, str]:
    """Return each recipient's service as a suffix of its name."""
    from edged.notify.apprise_sender import PUBLIC_NTFY_HOST, Destination
    from edged.notify.urls import read_recipient_url

    services = {}
    for name, recipient in home.recipients.items():
        if recipient.service:
            services[name] = f" ({recipient.service})"
            continue
        try:
            url = read_recipient_url(recipient, path)
        except InputError as error:
            # The service may have it as a credential, which this user cannot read.
            message = f"the URL of {name} was not checked: {error}."
            result.warnings.append(ModelWarning("url_unchecked", message))
            continue
        try:
            destination = Destination(url)
        except InputError as error:
            result.issues.append(ValidationIssue(("recipients", name), str(error)))
        else:
            is_public = destination.is_public_ntfy
            services[name] = f" ({PUBLIC_NTFY_HOST if is_public else destination.service_name})"
    return services
