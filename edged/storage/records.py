"""The schema of what is stored, apart from the engine's own records.

TypedDict keys, record keys and the order of row fields are the store format. Changing one needs a
migration; a new key needs a default when it is read.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Generic, Literal, NamedTuple, TypedDict, TypeVar

from pydantic_core import to_json

Value = TypeVar("Value")
RecordsByHome = dict[str, dict[str, Any]]

DAEMON_NAMESPACE = ""  # the `home` of the daemon's own records
IDS_KEY = "ids"  # the only record of a home that its engine does not own
PUBLISHED_KEY_PREFIX = "published/"


class IdsRecord(TypedDict):
    epoch: str
    file: str  # the digest of the home file that `epoch` belongs to


class ClockRecord(TypedDict):
    boot: str | None  # the kernel's boot id
    uptime: float
    now: float
    wall: float
    synchronized: bool


class PublishedRecord(TypedDict):
    """A home's retained messages on the broker."""

    topics: list[str]
    discovery: dict[str, dict[str, str]]  # discovery topic -> component key -> platform


class MergerRecord(TypedDict):
    """The safety messages of which only one session has delivered its copy."""

    main: dict[str, list[int]]  # topic -> the CRC-32 of each payload applied from the main session
    safety: dict[str, list[int]]
    obsolete: bool  # the main session has applied the safety session's whole backlog
    panel: list[list[str]]  # [topic, payload in Latin-1], acknowledged but not yet applied


@dataclass(frozen=True)
class RecordKey(Generic[Value]):
    """The key of a record in DAEMON_NAMESPACE, with the type of its value."""

    name: str


CLOCK_KEY = RecordKey[ClockRecord]("clock")
RECEIVED_UNTIL_KEY = RecordKey[float]("received_until")  # on the timeline of `clock`
MERGER_KEY = RecordKey[MergerRecord]("merger")
QOS_0_KEY = RecordKey[bool]("qos_0")  # the last safety message arrived at QoS 0
RUNNING_KEY = RecordKey[bool]("running")  # true at startup if the previous process crashed
TOKEN_SECRET_KEY = RecordKey[str]("token_secret")  # signs the tokens in notifications


def get_advisory_times_key(account: str) -> RecordKey[list[float]]:
    return RecordKey(f"advisory_times/{account}")


def get_reply_ids_key(home: str) -> RecordKey[list[str]]:
    return RecordKey(f"reply_ids/{home}")


def get_published_key(home: str) -> RecordKey[PublishedRecord]:
    return RecordKey(PUBLISHED_KEY_PREFIX + home)


class SessionKeys:
    """The record keys of one MQTT session. The main session's name is empty."""

    def __init__(self, session_name: str) -> None:
        prefix = session_name and f"{session_name}/"
        self.identity = RecordKey[str](f"{prefix}session")  # "CLIENT_ID at BROKER_URL"
        self.filters = RecordKey[list[str]](f"{prefix}filters")
        self.checkpoint = RecordKey[list[int]](f"{prefix}mark")  # [packet id, CRC-32]
        self.unconfirmed = RecordKey[list[list[int]]](f"{prefix}unconfirmed")  # of such pairs


class HistoryKind(IntEnum):
    RECEIVED = 0
    RETAINED = 1
    ALERT = 2
    RESPONSE = 3  # its payload is a ResponseRecord, and it has no topic


class HistoryRow(NamedTuple):
    home: str
    unix_time: float
    kind: HistoryKind
    topic: str
    payload: str


class ResponseRecord(TypedDict):
    """Something that was done about an incident or an advisory."""

    unix_time: float
    type: Literal["notification", "acknowledgement", "action"]
    name: str  # the recipient, the person if known, or the action
    # notification: queued, delivered, failed or superseded. acknowledgement: acknowledged,
    # silenced, resolved or marked false. action: started, ended, verified, failed or cancelled.
    status: str
    alert: str | None
    incident: str | None
    detail: str  # a notification's title, or the reason for its failure


def build_response_row(home: str, record: ResponseRecord) -> HistoryRow:
    return HistoryRow(home, record["unix_time"], HistoryKind.RESPONSE, "", to_json(record).decode())


class NotificationRow(NamedTuple):
    key: str  # HOME/RECIPIENT/SUBJECT
    payload: bytes


class LabelRow(NamedTuple):
    home: str
    start: float
    end: float
    cause: str


class OutboxRow(NamedTuple):
    sequence: int
    topic: str
    payload: bytes


@dataclass
class WriteBatch:
    """The contents of one transaction."""

    replaced_homes: set[str] = field(default_factory=set)  # their earlier records are deleted
    records: RecordsByHome = field(default_factory=dict)
    history: list[HistoryRow] = field(default_factory=list)
    labels: list[LabelRow] = field(default_factory=list)
    outbox_inserts: list[OutboxRow] = field(default_factory=list)
    outbox_deletes: list[int] = field(default_factory=list)
    notification_inserts: list[NotificationRow] = field(default_factory=list)
    notification_deletes: list[str] = field(default_factory=list)
    is_full_snapshot: bool = False  # an earlier batch failed, so collectors must add all state

    def replace_home(self, home: str) -> None:
        self.replaced_homes.add(home)
        self.records.pop(home, None)

    def update_records(self, home: str, records: dict[str, Any]) -> None:
        self.records.setdefault(home, {}).update(records)


@dataclass
class StoreSnapshot:
    records: RecordsByHome = field(default_factory=dict)
    outbox: list[OutboxRow] = field(default_factory=list)
    notifications: list[NotificationRow] = field(default_factory=list)
