"""Routes messages, commands and timers to the homes' engines, and their events to the sinks."""

import heapq
import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import IntEnum

import structlog
from pydantic_core import to_json

from edged.config.entities import TOPIC_PREFIX
from edged.daemon.clock import Clock
from edged.daemon.command_gate import CommandGate
from edged.daemon.home_files import HomeFile
from edged.daemon.home_runtime import HomeRuntime
from edged.daemon.schemas import Command
from edged.daemon.sinks import EventSink, HomeEvent, InputApplied
from edged.daemon.stall_detector import StallDetector
from edged.engine.commands import build_replayable_command
from edged.engine.events import AdvisoryRaised, AlertRaised, Publications
from edged.engine.home_state import Problem
from edged.engine.records import Record
from edged.engine.topics import TopicMap, matches_filter
from edged.errors import InputError, format_suggestion
from edged.problems import ProblemRegistry
from edged.scheduling import Timer, TokenBucket
from edged.storage.commit_policy import CommitPriority
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.records import WriteBatch

RETRY_AFTER_EXCEPTION_SECONDS = 1.0

log = structlog.get_logger()


class MessageEffect(IntEnum):
    NONE = 0
    CHANGED = 1
    ALERTED = 2


def select_mqtt_filters(filters: Iterable[str]) -> list[str]:
    """Return `filters` without the reserved topics of Home Assistant's entities."""
    return [pattern for pattern in filters if not pattern.startswith(TOPIC_PREFIX)]


class HomeDispatcher:
    """An exception in one home or one sink becomes `internal_error`, and affects no other."""

    def __init__(
        self,
        prefix: str,
        clock: Clock,
        commits: CommitScheduler,
        problems: ProblemRegistry,
        sinks: Sequence[EventSink],
    ) -> None:
        self.homes: dict[str, HomeRuntime] = {}
        self.alert_count = 0
        self.device_list_topics: set[str] = set()
        self.held_homes: Container[str] = ()  # stay paused: a second source has their backlog
        self.on_stall: Callable[[float], None] = lambda _since: None
        self._stall_detector = StallDetector(clock.now(), lambda since: self.on_stall(since))
        self._prefix = prefix
        self._home_problems: dict[tuple[str, str | None], Problem] = {}
        self._clock = clock
        self._commits = commits
        self._problems = problems
        self._sinks = sinks
        self._routes: TopicMap[HomeRuntime] = TopicMap()
        self._safety_routes: TopicMap[HomeRuntime] = TopicMap()
        self._wake_heap: list[tuple[float, str]] = []
        self._wake_timer = Timer(self._wake_next_home)
        self._dirty_homes: set[HomeRuntime] = set()
        self._traceback_limiter = TokenBucket(capacity=5, refill_seconds=60)
        self._homes_by_command_topic: dict[str, HomeRuntime] = {}
        self.command_gate = CommandGate(
            clock, self.get_home, self.execute_command, self._handle_output
        )
        commits.collectors.append(self._collect_changes)
        commits.durability_loss_callbacks.append(self.renew_epochs)

    @property
    def filters(self) -> list[str]:
        return select_mqtt_filters(self._routes.filters)

    @property
    def safety_filters(self) -> list[str]:
        return select_mqtt_filters(self._safety_routes.filters)

    @property
    def panel_filters(self) -> list[str]:
        return select_mqtt_filters(f for h in self.homes.values() for f in h.engine.panel_filters)

    def check_for_stall(self) -> float:
        """Return the time to give an engine. After a stall, `on_stall` has paused the homes."""
        now = self._clock.now()
        self._stall_detector.check(now, self._wake_heap[0][0] if self._wake_heap else math.inf)
        return now

    def is_safety_topic(self, topic: str) -> bool:
        return bool(self._safety_routes.match(topic))

    def get_home(self, name: str | None) -> HomeRuntime:
        """None selects the only home."""
        if name is None and len(self.homes) == 1:
            return next(iter(self.homes.values()))
        if name is None:
            raise InputError(f"select a home with --home{format_suggestion('', self.homes)}")
        if name not in self.homes:
            raise InputError(f"no home '{name}'{format_suggestion(name, self.homes)}")
        return self.homes[name]

    def add_home(
        self, file: HomeFile, saved: Mapping[str, Record], received_until: float | None
    ) -> None:
        """Start a home paused, or replace it and keep its state. Call `rebuild_routes` next."""
        name = file.home.name
        with self.isolate_exceptions(name):
            if previous := self.homes.get(name):
                previous.collect_changes(self._commits.batch)
                saved = previous.engine.get_records()
            try:
                home = HomeRuntime(
                    file, self._prefix, self._clock, saved, received_until, self._problems
                )
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                detail = f"the saved state of {name} is invalid ({error!r}) and was discarded"
                self._problems.report("state_not_restored", detail, name)
                home = HomeRuntime(
                    file, self._prefix, self._clock, {}, received_until, self._problems
                )
            if previous:
                self._dirty_homes.discard(previous)
            self.homes[name] = home
            self._dirty_homes.add(home)
            for (key, home_name), problem in self._home_problems.items():
                if home_name in (None, name):
                    home.engine.set_problem(key, problem, self._clock.now())
            self._schedule_wake(home, home.engine.wake_at)

    def remove_home(self, name: str) -> None:
        if home := self.homes.pop(name, None):
            self._dirty_homes.discard(home)
        self._commits.batch.replace_home(name)

    def rebuild_routes(self) -> None:
        self._routes, self._safety_routes = TopicMap(), TopicMap()
        self.device_list_topics = set()
        self._homes_by_command_topic = {h.engine.command_topic: h for h in self.homes.values()}
        for home in self.homes.values():
            self.device_list_topics.update(home.engine.state.zigbee.bridges_by_topic)
            for topic_filter in home.engine.filters:
                self._routes.add(topic_filter, home)
            for topic_filter in home.engine.safety_filters:
                self._safety_routes.add(topic_filter, home)

    def dispatch_message(self, topic: str, payload: bytes, retained: bool) -> MessageEffect:
        """Return the strongest effect on any home."""
        effect, alert_count, now = MessageEffect.NONE, self.alert_count, self.check_for_stall()
        # No sensor's filter may receive a command, which can hold the panel's code.
        if commanded := self._homes_by_command_topic.get(topic):
            return self._dispatch_command(commanded, payload, retained)
        for home in self._routes.match(topic):
            try:  # not `isolate_exceptions`, which is measurably slower on this path
                revision = home.engine.revision
                is_urgent = home.budget.has_postponed and self._is_urgent_topic(home, topic)
                home.budget.start_message(now, is_urgent)
                publications = home.engine.receive(topic, payload, now, retained)
                home.budget.finish_call(now)
                applied = None
                if home.engine.revision != revision:
                    applied, effect = InputApplied(topic, payload, retained), MessageEffect.CHANGED
                if applied or publications or home.engine.wake_at < home.wake_at:
                    self._handle_output(home, publications, now, applied)
                elif events := home.engine.take_events():
                    self._emit_events(home, events, now)
            except Exception:
                self._report_exception(home.name)
        return effect if self.alert_count == alert_count else MessageEffect.ALERTED

    def _is_urgent_topic(self, home: HomeRuntime, topic: str) -> bool:
        is_panel = any(matches_filter(each, topic) for each in home.engine.panel_filters)
        return is_panel or home in self._safety_routes.match(topic)

    def _dispatch_command(self, home: HomeRuntime, payload: bytes, retained: bool) -> MessageEffect:
        revision, alert_count = home.engine.revision, self.alert_count
        if payload:
            with self.isolate_exceptions(home.name):
                self.command_gate.receive_message(home, payload, retained)
        if self.alert_count != alert_count:
            return MessageEffect.ALERTED
        return MessageEffect.NONE if home.engine.revision == revision else MessageEffect.CHANGED

    def execute_command(self, name: str | None, command: Command) -> str:
        """Return the reply, or raise InputError. A user's command must pass `command_gate`."""
        home, now = self.get_home(name), self.check_for_stall()
        try:
            is_mapping = isinstance(command, Mapping)
            stored = build_replayable_command(home.engine.state, command) if is_mapping else None
            home.budget.start_message(now, is_urgent=True)
            reply, publications = home.engine.execute_command(command, now)
            home.budget.finish_call(now)
            applied = InputApplied(home.engine.command_topic, to_json(stored), False)
            self._handle_output(home, publications, now, applied)
        except InputError:
            raise
        except Exception:
            self._report_exception(home.name)
            raise InputError(f"internal error in home {home.name}; see the daemon's log") from None
        log.info("command", home=home.name, done=reply)
        return reply

    def set_problem(self, key: str, problem: Problem | None, home_name: str | None = None) -> None:
        """Report trouble, or with None its end, to one home or else all. It survives a reload."""
        self._home_problems.pop((key, home_name), None)
        if problem:
            self._home_problems[key, home_name] = problem
        for home in self.homes.values():
            if home_name in (None, home.name):
                remaining = self._home_problems.get((key, home.name))
                remaining = remaining or self._home_problems.get((key, None))
                home.engine.set_problem(key, remaining, self._clock.now())
                self._schedule_wake(home, home.engine.wake_at)

    def pause_homes(self, received_until: float | None) -> None:
        """Call when messages stop, and again when their backlog is about to arrive."""
        for home in self.homes.values():
            home.pause(self._clock.now(), received_until)
            self._schedule_wake(home, home.engine.wake_at)

    def resume_homes(self) -> None:
        for home in self.homes.values():
            if home.engine.paused and home.name not in self.held_homes:
                self.resume_home(home)

    def resume_home(self, home: HomeRuntime) -> None:
        self._advance_home(home, home.engine.resume, self._clock.now(), is_timer=False)

    def apply_wall_offset(self, step_seconds: float) -> None:
        for home in self.homes.values():
            with self.isolate_exceptions(home.name):
                marker = home.build_marker({"clock_step": round(step_seconds, 3)})
                self._emit_events(home, [marker], self._clock.now())
                home.engine.set_wall_offset(self._clock.wall_offset, self._clock.now())
                self._schedule_wake(home, home.engine.wake_at)

    def renew_epochs(self) -> None:
        for home in self.homes.values():
            home.renew_epoch()
            self._dirty_homes.add(home)

    @contextmanager
    def isolate_exceptions(self, home_name: str) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._report_exception(home_name)

    def _report_exception(self, home_name: str) -> None:
        if self._traceback_limiter.try_acquire(self._clock.now()):
            log.exception("fault", home=home_name)
        detail = f"an internal error occurred in home {home_name}; the log has the traceback"
        self._problems.report("internal_error", detail, home_name)

    def _advance_home(
        self,
        home: HomeRuntime,
        advance: Callable[[float], Publications],
        now: float,
        *,
        is_timer: bool,
    ) -> None:
        try:
            home.budget.start_wake(now)
            publications = advance(now)
            home.budget.finish_call(now)
            self._handle_output(home, publications, now, is_timer=is_timer)
        except Exception:
            self._report_exception(home.name)
            self._schedule_wake(home, now + RETRY_AFTER_EXCEPTION_SECONDS)

    def _handle_output(
        self,
        home: HomeRuntime,
        publications: Publications,
        now: float,
        applied: InputApplied | None = None,
        *,
        is_timer: bool = False,
    ) -> None:
        marker = home.take_backlog_marker(now, has_input=applied is not None)
        events = [*filter(None, (marker, applied)), *publications, *home.engine.take_events()]
        self._emit_events(home, events, now)
        event_classes = [*map(type, publications)]
        alert_count = event_classes.count(AlertRaised)
        self.alert_count += alert_count
        self._dirty_homes.add(home)
        if alert_count or AdvisoryRaised in event_classes:
            self._commits.request_commit(CommitPriority.URGENT)
        elif not self._commits.is_commit_imminent:  # otherwise that commit collects the records
            records, is_urgent = home.engine.take_changes()
            if records:
                self._commits.batch.update_records(home.name, records)
            # What time alone changed is computed again after a crash, so it joins a later commit.
            if applied or (records and (is_urgent or not is_timer)):
                priority = CommitPriority.URGENT if is_urgent else CommitPriority.ROUTINE
                self._commits.request_commit(priority)
        self._schedule_wake(home, home.engine.wake_at)

    def _emit_events(self, home: HomeRuntime, events: Sequence[HomeEvent], now: float) -> None:
        unix_time = now + self._clock.wall_offset
        name = home.name
        for sink in self._sinks:
            for event in events:
                try:
                    sink.handle_event(name, event, unix_time)
                except Exception:
                    self._report_exception(home.name)

    def _schedule_wake(self, home: HomeRuntime, wake_at: float) -> None:
        if wake_at < home.wake_at:
            home.wake_at = wake_at
            heapq.heappush(self._wake_heap, (wake_at, home.name))
            if len(self._wake_heap) > 4 * len(self.homes) + 100:  # prune superseded entries
                entries = ((each.wake_at, each.name) for each in self.homes.values())
                self._wake_heap = sorted(entry for entry in entries if entry[0] < math.inf)
            self._wake_timer.schedule_at(self._clock.to_loop_time(self._wake_heap[0][0]))

    def _wake_next_home(self) -> None:
        """Wake one home per loop iteration, so that a message never waits for all of them."""
        self.check_for_stall()
        wake_at, name = heapq.heappop(self._wake_heap)
        if (home := self.homes.get(name)) and home.wake_at == wake_at:
            home.wake_at = math.inf
            # The conversion to loop time can round down.
            now = max(wake_at, self._clock.now())
            self._advance_home(home, home.engine.advance, now, is_timer=not home.engine.paused)
        next_wake_at = self._wake_heap[0][0] if self._wake_heap else math.inf
        self._wake_timer.schedule_at(self._clock.to_loop_time(next_wake_at))

    def _collect_changes(self, batch: WriteBatch) -> None:
        for home in self.homes.values() if batch.is_full_snapshot else self._dirty_homes:
            with self.isolate_exceptions(home.name):
                home.collect_changes(batch)
        self._dirty_homes.clear()
