"""The schemas of the control API and of the `--json` results. Users depend on every key."""

from typing import Literal, NotRequired

# pydantic, which validates requests, cannot read typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict

from edged.engine.payloads import AlertPayload, HomeStatus, ProtectionPayload

Action = Literal["ack", "silence", "resolve", "drill", "label", "bypass", "test", "arm", "disarm"]

_Duration = TypedDict("_Duration", {"for": str}, total=False)


class Command(_Duration):
    action: Action
    alert: NotRequired[str]
    incident: NotRequired[str]
    by: NotRequired[str]
    sensor: NotRequired[str]
    mode: NotRequired[str]
    code: NotRequired[str]
    cause: NotRequired[str]
    real: NotRequired[bool]
    start: NotRequired[str]
    end: NotRequired[str]


class CommandResult(Command):
    reply: str


class LabelResult(TypedDict):
    start: str
    end: str
    cause: str


class WalkTestResult(TypedDict):
    tested: list[str]
    untested: list[str]


class HistoryLine(TypedDict):
    """The format of `mosquitto_sub -F %j`, which `edged replay` reads."""

    tst: str
    topic: str
    payload: str
    retain: int


class ProblemStatus(TypedDict):
    kind: str
    detail: str


class Counters(TypedDict):
    messages: int
    alerts: int
    commits: int
    connections: int
    redelivered: int
    thinned: int
    dropped_alerts: int
    dropped_log_lines: int


class RunningHomeStatus(HomeStatus):
    file: str


class HomeSummary(TypedDict):
    """What a list of many homes needs, which is much cheaper to build than their status."""

    protection: ProtectionPayload
    open: list[str]  # the alerts with an open incident
    bypassed: list[str]
    sensor_count: int
    unhealthy_count: int  # includes the sensors with no reading yet


class DaemonStatus(TypedDict):
    version: str
    broker: str
    client_id: str
    prefix: str
    state_dir: str
    uptime: float
    connected: bool
    online: bool
    durable: bool
    problems: list[ProblemStatus]
    outbox: int
    unacknowledged: int
    counters: Counters
    homes: dict[str, RunningHomeStatus]


class HomeDetails(RunningHomeStatus):
    latest: dict[str, AlertPayload]  # the most recent alert of each name, without drills


class Changes(TypedDict):
    cursor: str  # for the next request
    homes: list[str] | None  # None if any home may have changed
    daemon: DaemonStatus  # without homes


class StatusRequest(TypedDict):
    ask: Literal["status"]
    home: str | None
    homes: bool


class CommandRequest(TypedDict):
    ask: Literal["command"]
    home: str | None
    command: Command


class SummariesRequest(TypedDict):
    ask: Literal["summaries"]


class HomeRequest(TypedDict):
    ask: Literal["home"]
    home: str


class ChangesRequest(TypedDict):
    ask: Literal["changes"]
    cursor: str


class ReloadRequest(TypedDict):
    ask: Literal["reload"]


class FlushRequest(TypedDict):
    ask: Literal["flush"]


Request = (
    StatusRequest
    | CommandRequest
    | SummariesRequest
    | HomeRequest
    | ChangesRequest
    | ReloadRequest
    | FlushRequest
)
