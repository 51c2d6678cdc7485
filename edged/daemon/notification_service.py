"""Connects the homes' recipients to the delivery queue, and their replies to the homes."""

import asyncio
import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress

import structlog

from edged.config.schema import Recipient
from edged.daemon.clock import Clock
from edged.daemon.dispatcher import HomeDispatcher
from edged.daemon.schemas import Command
from edged.engine.escalation import RECIPIENT_PROBLEM_PREFIX
from edged.engine.home_state import Problem
from edged.engine.response_events import NotificationRequested
from edged.engine.wording import format_title
from edged.errors import InputError
from edged.notify.apprise_transport import ACKNOWLEDGE_REPLY, FALSE_REPLY, AppriseTransport
from edged.notify.delivery_queue import DeliveryQueue, DeliveryStatus
from edged.notify.notification import Notification, RecipientKey, Transport
from edged.notify.quota import AdvisoryQuota
from edged.notify.tokens import TokenSigner
from edged.notify.urls import read_recipient_url
from edged.notify.worker_protocol import WorkerEvent, WorkerRecipient
from edged.problems import ProblemRegistry
from edged.scheduling import Timer, TokenBucket
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import (
    TOKEN_SECRET_KEY,
    NotificationRow,
    ResponseRecord,
    build_response_row,
    get_reply_ids_key,
)

MAX_REMEMBERED_REPLY_COUNT = 200  # for one home
REREAD_SECONDS = 60.0  # after a URL file could not be read
DRAIN_TIMEOUT_SECONDS = 1.0

log = structlog.get_logger()


class NotificationService:
    def __init__(
        self,
        dispatcher: HomeDispatcher,
        clock: Clock,
        commits: CommitScheduler,
        problems: ProblemRegistry,
        stored: Sequence[NotificationRow],
    ) -> None:
        self._dispatcher = dispatcher
        self._clock = clock
        self._commits = commits
        self._problems = problems
        self.service_transport: Transport | None = None  # for recipients with `service`
        self._recipients: dict[RecipientKey, Recipient] = {}
        self._urls: dict[RecipientKey, WorkerRecipient] = {}
        self._public_ntfy: set[RecipientKey] = set()
        self._failures: dict[RecipientKey, str] = {}
        self._misconfigured: set[RecipientKey] = set()  # those whose failure is their URL's
        self._recorded_failures: dict[RecipientKey, set[str]] = {}  # ids of notifications
        self._log_limiter = TokenBucket(capacity=200, refill_seconds=0.5)
        self._reread_timer = Timer(lambda: self.apply_homes(()))
        if not (secret := commits.get_record(TOKEN_SECRET_KEY)):
            commits.set_record(TOKEN_SECRET_KEY, secret := secrets.token_hex(32))
        self.signer = TokenSigner(secret)
        self._apprise = AppriseTransport(self.signer, clock.now, self._handle_worker_event)
        quota = AdvisoryQuota(commits, lambda key: key in self._public_ntfy)
        self._queue = DeliveryQueue(
            commits, quota, clock.now, self._select_transport, self._handle_status, stored
        )

    @property
    def has_unreachable_home(self) -> bool:
        """Whether every recipient of some home is failing."""
        working = {key.home for key in self._recipients if key not in self._failures}
        return any(key.home not in working for key in self._failures)

    def apply_homes(self, removed_homes: Collection[str]) -> None:
        """Notifications for a home whose file has errors are kept until it runs again."""
        homes, previous_urls = self._dispatcher.homes, self._urls
        previous_recipients, self._recipients, self._urls = self._recipients, {}, {}
        for home in homes.values():
            for name, recipient in home.file.home.recipients.items():
                self._recipients[key := RecipientKey(home.name, name)] = recipient
                if recipient.service:
                    continue
                try:
                    url = read_recipient_url(recipient, home.file.path)
                    self._urls[key] = {"url": url, "has_buttons": recipient.buttons}
                except InputError as error:
                    self._reread_timer.schedule_after(REREAD_SECONDS)
                    if key in previous_urls:  # the last URL that could be read may still work
                        self._urls[key] = previous_urls[key]
                    else:
                        self._misconfigured.add(key)
                        self._set_failure(key, str(error))
        for key in previous_recipients.keys() - self._recipients.keys():
            self._set_failure(key, None)
            self._problems.clear("replies_unavailable", str(key))
        for key in self._queue.recipients:
            if key not in self._recipients and (key.home in homes or key.home in removed_homes):
                self._queue.remove_recipient(key)
            elif key not in previous_recipients or self._urls.get(key) != previous_urls.get(key):
                self._queue.retry_now(key)
        self._apprise.set_recipients(self._urls)

    def add_notification(self, home: str, event: NotificationRequested) -> None:
        fields = event._asdict()
        created_at = fields.pop("unix_time") - self._clock.wall_offset
        self._queue.add(Notification(home=home, created_at=created_at, **fields))

    def handle_reply(self, reply_id: str, text: str) -> None:
        """Apply "ack TOKEN" or "false TOKEN". A `reply_id` that was seen before is ignored."""
        verb, _, token = text.strip().partition(" ")
        if verb not in (ACKNOWLEDGE_REPLY, FALSE_REPLY):
            return
        if not (claims := self.signer.verify_token(token)):
            return
        key, record_key = (
            RecipientKey(claims.home, claims.recipient),
            get_reply_ids_key(claims.home),
        )
        seen_ids = self._commits.get_record(record_key) or []
        if reply_id in seen_ids or key not in self._recipients:
            return
        self._commits.set_record(record_key, [*seen_ids, reply_id][-MAX_REMEMBERED_REPLY_COUNT:])
        self._commits.request_commit()
        target: Command = {
            "action": "ack",
            "alert": claims.alert,
            "incident": claims.incident,
            "by": self._get_name(key),
        }
        label: Command = {**target, "action": "label", "real": False}
        for command in (label, target) if verb == FALSE_REPLY else (target,):
            with suppress(InputError):  # the incident is over
                self._dispatcher.execute_command(claims.home, command)

    async def close(self) -> None:
        """What is still undelivered stays in the store for the next start."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._queue.wait_until_idle(), DRAIN_TIMEOUT_SECONDS)
        self._recipients = {}
        self._apprise.close()

    def retry_service_recipients(self) -> None:
        for key in self._queue.recipients:
            if key in self._recipients and self._recipients[key].service:
                self._queue.retry_now(key)

    def _select_transport(self, key: RecipientKey) -> Transport | None:
        if key in self._recipients and self._recipients[key].service:
            return self.service_transport
        return self._apprise if key in self._recipients and key in self._urls else None

    def _handle_worker_event(self, event: WorkerEvent) -> None:
        if event["type"] == "reply":
            self.handle_reply(event["id"], event["text"])
        elif event["type"] == "configured":
            self._public_ntfy |= set(map(_parse_key, event["public_ntfy"]))
            for key in self._urls:
                if error := event["errors"].get(str(key)):
                    self._misconfigured.add(key)
                    self._set_failure(key, error)
                elif key in self._misconfigured:
                    self._set_failure(key, None)
        elif event["type"] == "reply_status":
            for subject in event["recipients"]:
                if failure := event["failure"]:
                    detail = f"the buttons of {subject} do not work, as its reply topic cannot be "
                    detail += f"read: {failure}"
                    self._problems.report("replies_unavailable", detail, subject, level="warning")
                else:
                    self._problems.clear("replies_unavailable", subject)

    def _handle_status(
        self, notification: Notification, status: DeliveryStatus, failure: str
    ) -> None:
        key = notification.recipient_key
        recorded_failures = self._recorded_failures.setdefault(key, set())
        if status in ("delivered", "failed") and key in self._recipients:
            self._set_failure(key, failure or None)
        if status != "failed":
            recorded_failures.discard(notification.id)
        elif notification.id in recorded_failures:
            return
        else:
            recorded_failures.add(notification.id)
        record: ResponseRecord = {
            "unix_time": self._clock.now() + self._clock.wall_offset,
            "type": "notification",
            "name": key.name,
            "status": status,
            "alert": notification.alert,
            "incident": notification.incident,
            "detail": failure or notification.title,
        }
        self._commits.append_history(build_response_row(key.home, record))
        self._commits.request_commit()
        if status == "delivered" and self._log_limiter.try_acquire(self._clock.now()):
            log.info("notified", home=key.home, recipient=key.name, id=notification.id)

    def _set_failure(self, key: RecipientKey, failure: str | None) -> None:
        if not failure:
            self._misconfigured.discard(key)
        if failure == self._failures.get(key):
            return
        problem = None
        if failure:
            self._failures[key] = failure
            self._problems.report("recipient_failing", f"cannot notify {key}: {failure}", str(key))
            name = self._get_name(key)
            message = f"Alerts may not reach {name}: {failure}."
            problem = Problem(f"Cannot notify {name}", message)
        else:
            del self._failures[key]
            self._problems.clear("recipient_failing", str(key))
        self._dispatcher.set_problem(RECIPIENT_PROBLEM_PREFIX + key.name, problem, key.home)

    def _get_name(self, key: RecipientKey) -> str:
        return self._recipients[key].name or format_title(key.name)


def _parse_key(text: str) -> RecipientKey:
    return RecipientKey(*text.split("/"))
