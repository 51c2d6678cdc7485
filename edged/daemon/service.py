"""Wires the daemon's components together, and handles startup, reload and shutdown."""

import asyncio
import gc
import math
import signal
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import structlog

from edged.config.entities import TOPIC_PREFIX
from edged.config.legacy import format_upgrade_advice, is_legacy_generated
from edged.daemon import paths
from edged.daemon.change_feed import ChangeFeed
from edged.daemon.clock import Clock
from edged.daemon.control_api import ControlApi
from edged.daemon.control_server import ControlServer
from edged.daemon.device_lists import DeviceListReducer
from edged.daemon.dispatcher import HomeDispatcher
from edged.daemon.home_files import HomeLoadResult, load_home_files
from edged.daemon.logs import LogQueue, start_logging
from edged.daemon.rate_limiter import TopicRateLimiter
from edged.daemon.reception_mark import ReceptionMark
from edged.daemon.responses import ResponseSink
from edged.daemon.retained_publisher import RetainedPublisher
from edged.daemon.schemas import DaemonStatus
from edged.daemon.settings import Settings
from edged.daemon.sinks import EventSink, FilterChangeSink, HistorySink, LogSink, MqttSink
from edged.daemon.source_usage import needs_broker, reads_mqtt_topics, uses_home_assistant
from edged.daemon.systemd import SystemdNotifier
from edged.daemon.trouble_reporter import TroubleReporter
from edged.errors import InputError
from edged.mqtt.endpoint import Endpoint
from edged.mqtt.framing import MessageReceived
from edged.mqtt.outbox import Outbox
from edged.mqtt.session import SessionConfig
from edged.mqtt.session_pair import SessionPair
from edged.mqtt.session_state import SessionState
from edged.problems import ProblemRegistry
from edged.scheduling import Timer, run_in_thread
from edged.storage.commit_policy import COMMIT_TIMEOUT_SECONDS
from edged.storage.commit_scheduler import CommitScheduler
from edged.storage.database import DatabaseWriter
from edged.storage.records import CLOCK_KEY, PUBLISHED_KEY_PREFIX, RUNNING_KEY, WriteBatch
from edged.version import __version__

if TYPE_CHECKING:
    from edged.daemon.home_assistant.integration import HomeAssistantIntegration

HOUSEKEEPING_INTERVAL_SECONDS = 1.0
OUTBOX_DRAIN_TIMEOUT_SECONDS = 1.0
CRASH_RECOVERY_IDLE_SECONDS = 10.0  # by then, every alert lost in a crash has been raised again
NOTHING_HEARD_SECONDS = 900.0
ENTITY_MARK_LAG_SECONDS = 20.0  # a dead connection to Home Assistant is noticed within this
STALL_BACKLOG_SECONDS = 0.2  # to read what Home Assistant sent during a stall
GC_ALLOCATION_THRESHOLD = 5000  # above the objects that wait for one commit
HEARTBEAT_BLOCKING_KINDS = ("alerts_refused", "deaf", "subscription_refused")

log = structlog.get_logger()


def run_daemon(home_paths: Sequence[Path], settings: Settings) -> None:
    """Run until SIGTERM or SIGINT. Must be called on the main thread."""
    early_reload_signals: list[int] = []
    signal.signal(signal.SIGHUP, lambda number, _: early_reload_signals.append(number))
    endpoint = settings.build_endpoint()
    heartbeat_url = settings.read_heartbeat_url()
    gc.disable()  # nearly everything allocated during startup stays alive
    loaded = load_home_files(home_paths, ())
    if not loaded.files:
        raise InputError("\n".join(loaded.errors.values()))
    host, port, *_ = endpoint.address
    state_dir = settings.state_dir or paths.get_default_state_dir(host, port, settings.prefix)
    state_dir = state_dir.expanduser().resolve()

    async def run_service(log_queue: LogQueue) -> None:
        service = Service(home_paths, settings, endpoint, state_dir, log_queue)
        service.apply_home_files(loaded)
        if heartbeat_url:
            service.start_heartbeat(heartbeat_url)
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, service.request_reload)
        loop.add_signal_handler(signal.SIGTERM, service.request_stop)
        loop.add_signal_handler(signal.SIGINT, service.request_stop)
        if early_reload_signals:
            service.request_reload()
        gc.collect()
        gc.freeze()
        gc.set_threshold(GC_ALLOCATION_THRESHOLD)
        gc.enable()
        sys.setswitchinterval(0.001)  # the longest that another thread can delay the loop
        await service.run()

    with paths.lock_state_dir(state_dir), closing(start_logging(settings)) as log_queue:
        log.info("starting", version=__version__, state_dir=str(state_dir))
        asyncio.run(run_service(log_queue))


def _get_client_id(settings: Settings, state_dir: Path) -> str:
    """It must survive the loss of the store, and differ for a test run with its own state."""
    identity = f"{settings.prefix} {state_dir}".encode(errors="replace")
    return settings.client_id or f"edged-{sha256(identity).hexdigest()[:12]}"


class Service:
    def __init__(
        self,
        home_paths: Sequence[Path],
        settings: Settings,
        endpoint: Endpoint,
        state_dir: Path,
        log_queue: LogQueue,
    ) -> None:
        self._home_paths = home_paths
        self._settings = settings
        self._state_dir = state_dir
        self._log_queue = log_queue
        self._problems = problems = ProblemRegistry()
        self._home_assistant_endpoint = settings.build_home_assistant_endpoint()
        self._home_assistant: HomeAssistantIntegration | None = None
        self._uses_broker = False
        self._reads_mqtt_topics = True

        writer = DatabaseWriter(state_dir / paths.STORE_NAME, int(settings.history_mb * 1e6))
        self._commits = commits = CommitScheduler(writer, problems)
        snapshot = commits.load_snapshot()
        self._clock = clock = Clock(commits.get_record(CLOCK_KEY))
        self._outbox = outbox = Outbox(commits, problems, settings.max_packet_size, snapshot.outbox)
        commits.collectors += [outbox.collect_changes, self._collect_clock]
        mark_path = paths.get_socket_path(state_dir).with_name(paths.RECEPTION_MARK_NAME)
        self._reception = ReceptionMark(mark_path, clock, commits)

        self._log_sink = LogSink()
        self._changes = ChangeFeed()
        self._responses = ResponseSink(clock, commits, problems, outbox, snapshot.notifications)
        self._sinks: list[EventSink] = [  # `_select_sources` adds the MqttSink
            HistorySink(commits),
            self._responses,
            self._log_sink,
            self._changes,
            FilterChangeSink(self._update_filters),
        ]
        self._dispatcher = HomeDispatcher(settings.prefix, clock, commits, problems, self._sinks)
        self._responses.dispatcher = self._dispatcher
        self._rate_limiter = TopicRateLimiter(self._dispatcher)
        self._device_lists = DeviceListReducer(self._dispatcher.dispatch_message)
        self._troubles = TroubleReporter(problems, self._dispatcher)
        self._publisher = RetainedPublisher(settings, clock, self._dispatcher, outbox, commits)
        session_config = SessionConfig(
            endpoint,
            _get_client_id(settings, state_dir),
            probe_topic=f"{settings.prefix}/probe",
            will=(settings.status_topic, b"offline"),
        )
        self._sessions = SessionPair(
            session_config, outbox, commits, problems, self._receive, self._handle_session_state
        )
        self._session = self._sessions.main
        self._dispatcher.on_stall = self._handle_stall
        self._api = ControlApi(
            self._get_status, clock, self._dispatcher, commits, self._changes, self._reload_and_wait
        )
        self._control_server = ControlServer(self._api, paths.get_socket_path(state_dir), problems)
        self._systemd = SystemdNotifier()

        self._housekeeping_timer = Timer(self._run_housekeeping)
        self._stop_requested: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._started_at = clock.now()
        self._first_ready_at = math.inf
        self._was_receiving = self._is_running = False
        self._resume_timer = Timer(self._resume_homes)
        self._pending_reload_count = 0
        self._has_reloaded = asyncio.Event()
        self._is_recovering_from_crash = bool(commits.get_record(RUNNING_KEY))
        commits.set_record(RUNNING_KEY, True)
        self._unloaded_records = snapshot.records  # of stored homes that are not running
        for key in commits.daemon_records:
            if key.startswith(PUBLISHED_KEY_PREFIX):
                self._unloaded_records.setdefault(key.removeprefix(PUBLISHED_KEY_PREFIX), {})

    async def run(self) -> None:
        asyncio.get_running_loop().set_exception_handler(self._handle_loop_exception)
        self._is_running = True
        if self._uses_broker:
            self._session.connect()
        with closing(self._control_server):
            await self._control_server.start()
            self._start_metrics()
            self._systemd.notify("READY=1")
            self._run_housekeeping()
            await self._stop_requested
            self._systemd.notify("STOPPING=1")
            await self._shut_down()

    def start_heartbeat(self, url: str) -> None:
        from edged.notify.heartbeat import Heartbeat

        self._heartbeat = Heartbeat(url, self._can_alert, self._problems)

    def _can_alert(self) -> bool:
        """Whether an alarm in any home would be received, and would reach somebody."""
        running = {str(home.file.path) for home in self._dispatcher.homes.values()}
        notifications = self._responses.notifications
        return (
            self._is_online()
            and (not self._home_assistant or self._home_assistant.is_online)
            and not any(kind in HEARTBEAT_BLOCKING_KINDS for kind, _ in self._problems.get_all())
            and self._problems.get_subjects("bad_home") <= running
            and not (notifications and notifications.has_unreachable_home)
        )

    def _is_online(self) -> bool:
        """Whether the broker is connected or, in a daemon with no broker, Home Assistant."""
        if self._uses_broker or not self._home_assistant:
            return self._publisher.is_online
        return self._home_assistant.is_online

    def _is_receiving(self) -> bool:
        return self._sessions.is_ready if self._uses_broker else self._is_running

    def _resume_homes(self) -> None:
        if self._is_receiving():
            self._dispatcher.resume_homes()

    def request_stop(self) -> None:
        if not self._stop_requested.done():
            self._stop_requested.set_result(None)

    def request_reload(self) -> None:
        """Files are parsed on a thread, so that alarms do not wait for them."""
        self._pending_reload_count += 1
        if self._pending_reload_count == 1:
            running = [home.file for home in self._dispatcher.homes.values()]
            run_in_thread(partial(load_home_files, self._home_paths, running), self._finish_reload)

    async def _reload_and_wait(self) -> None:
        self._has_reloaded.clear()
        self.request_reload()
        await self._has_reloaded.wait()

    def apply_home_files(self, loaded: HomeLoadResult) -> int:
        """Return the number of homes that were added, replaced or removed."""
        dispatcher, homes = self._dispatcher, self._dispatcher.homes
        self._report_file_errors(loaded.errors)
        removed = homes.keys() - loaded.files.keys()
        if not loaded.errors:  # otherwise a stored home may belong to an invalid file
            removed |= self._unloaded_records.keys() - loaded.files.keys()
        for name in removed:
            dispatcher.remove_home(name)
            self._unloaded_records.pop(name, None)
        added = [
            name
            for name, file in loaded.files.items()
            if name not in homes or homes[name].file is not file
        ]
        received_until = self._clock.now() if self._is_receiving() else self._reception.time
        for name in added:
            saved = self._unloaded_records.pop(name, {})
            dispatcher.add_home(file := loaded.files[name], saved, received_until)
            if is_legacy_generated(file.home):
                log.warning("upgrade_advised", home=name, detail=format_upgrade_advice(file.path))
        if added or removed:
            for name in (*removed, *added):
                self._publisher.mark_changed(name)
            refresh = [f for name in added if name in homes for f in homes[name].engine.filters]
            self._update_filters(refresh)
            self._commits.request_commit()
        self._select_sources()
        self._responses.apply_homes(removed)
        return len(added) + len(removed)

    def _select_sources(self) -> None:
        """The default broker is left alone for as long as Home Assistant serves every home."""
        homes = self._dispatcher.homes.values()
        if not self._home_assistant and any(map(uses_home_assistant, homes)):
            from edged.daemon.home_assistant import integration

            self._home_assistant = integration.HomeAssistantIntegration(
                self._home_assistant_endpoint,
                self._dispatcher,
                self._rate_limiter,
                self._clock,
                self._commits,
                self._problems,
                on_release=self._resume_homes,
            )
            self._responses.home_assistant = self._home_assistant
        is_optional = self._home_assistant and not self._settings.has_broker
        if not self._uses_broker and (not is_optional or any(map(needs_broker, homes))):
            self._uses_broker = True
            self._sinks.insert(0, MqttSink(self._outbox))
            if self._is_running:
                self._session.connect()
        if self._home_assistant:
            self._reads_mqtt_topics = any(map(reads_mqtt_topics, homes))
            self._home_assistant.apply_homes()
        if not self._uses_broker:
            self._resume_timer.schedule_at(0)

    def _update_filters(self, refresh: Sequence[str] = ()) -> None:
        dispatcher = self._dispatcher
        dispatcher.rebuild_routes()
        self._sessions.set_filters(
            dispatcher.filters, dispatcher.safety_filters, dispatcher.panel_filters, refresh
        )

    def _handle_stall(self, since: float) -> None:
        """A disarm or a clear may be waiting, so it is read before the overdue timers run."""
        if self._session.state.is_connected:
            log.warning("stalled", seconds=round(self._clock.now() - since, 1))
            self._sessions.resynchronize()
        elif not self._uses_broker:
            self._resume_timer.schedule_after(STALL_BACKLOG_SECONDS)
        self._dispatcher.pause_homes(since)

    def _advance_reception_mark(self) -> None:
        session = self._session
        margin = COMMIT_TIMEOUT_SECONDS if session.acks.pending else 0.0
        self._reception.advance(session.last_read_at - margin, is_durable=self._commits.is_durable)

    def _receive(self, message: MessageReceived) -> None:
        topic, payload, retained = message[:3]
        if topic.startswith(TOPIC_PREFIX):  # a broker's client must not pose as an entity
            return
        if topic in self._dispatcher.device_list_topics:
            self._device_lists.receive(topic, payload, retained)
            return
        is_backlog = self._session.state is SessionState.SYNCHRONIZING
        self._rate_limiter.receive(topic, payload, retained, is_backlog=is_backlog)

    def _handle_session_state(self, state: SessionState) -> None:
        if state is SessionState.READY:
            self._first_ready_at = min(self._first_ready_at, self._clock.now())
            if self._reception.time and not self._publisher.is_online:
                self._sessions.report_outage(self._clock.now() - self._reception.time)
            self._advance_reception_mark()
            self._troubles.update_troubles()
            self._dispatcher.resume_homes()
            self._publisher.start()
        elif state in (SessionState.DISCONNECTED, SessionState.CLOSED):
            self._rate_limiter.release_deferred()
            self._publisher.stop()
        # Each pause holds back troubles and escalations, so a failed connection must not repeat it.
        has_stopped = state is SessionState.DISCONNECTED and self._was_receiving
        self._was_receiving = state.is_connected
        if has_stopped or state is SessionState.SYNCHRONIZING:
            self._dispatcher.pause_homes(self._reception.time)

    def _handle_loop_exception(self, _loop: object, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if "socket" in context and isinstance(error, OSError):  # asyncio retries accept() in 1 s
            self._control_server.report_socket_error(error)
        elif error and not self._stop_requested.done():
            # The failed component's state is unknown. Exit, so that a restart restores the store.
            self._stop_requested.set_exception(error)
        else:
            log.error("fault", detail=context["message"], exc_info=error)

    def _start_metrics(self) -> None:
        if port := self._settings.metrics_port:
            from edged.daemon.metrics import serve_metrics

            host = self._settings.metrics_host
            try:
                serve_metrics(host, port, self._api)
            except (OSError, UnicodeError) as error:
                detail = f"cannot serve metrics on {host} port {port}: {error}"
                self._problems.report("no_metrics", detail)

    def _run_housekeeping(self) -> None:
        interval = min(HOUSEKEEPING_INTERVAL_SECONDS, self._systemd.watchdog_interval)
        self._housekeeping_timer.schedule_after(interval)
        self._systemd.ping_watchdog()
        self._dispatcher.check_for_stall()
        self._check_sensors_are_received()
        self._troubles.update_troubles()
        if self._sessions.is_ready:
            self._advance_reception_mark()
        elif not self._uses_broker and self._is_online():
            loop_time = self._clock.to_loop_time(self._clock.now() - ENTITY_MARK_LAG_SECONDS)
            self._reception.advance(loop_time, is_durable=self._commits.is_durable)
        if step_seconds := self._clock.update_wall_offset():
            log.info("clock_stepped", seconds=round(step_seconds))
            self._dispatcher.apply_wall_offset(step_seconds)
            self._commits.request_commit()
        is_online = self._is_online()
        is_idle = self._commits.idle_seconds > CRASH_RECOVERY_IDLE_SECONDS
        if self._is_recovering_from_crash and is_online and is_idle:
            # An uncommitted alert that was not raised again has still used up its id.
            self._is_recovering_from_crash = False
            self._dispatcher.renew_epochs()
            self._commits.request_commit()
        activity = "Watching" if is_online else "Connecting, for"
        summary = f"{activity} {len(self._dispatcher.homes)} home(s)"
        self._systemd.set_status(next((detail for _, detail in self._problems.get_all()), summary))

    def _check_sensors_are_received(self) -> None:
        """Mosquitto grants a subscription that its ACL denies, and then delivers nothing."""
        if self._session.message_count or not self._reads_mqtt_topics:
            self._problems.clear("nothing_heard")
        elif self._clock.now() - self._first_ready_at > NOTHING_HEARD_SECONDS:
            detail = (
                "no sensor message has been received since startup; unless all sensors are idle, "
                "check their topics, and that the broker's ACL lets edged read them"
            )
            self._problems.report("nothing_heard", detail, level="warning")

    def _collect_clock(self, _batch: WriteBatch) -> None:
        self._commits.set_record(CLOCK_KEY, self._clock.to_record())

    def _finish_reload(self, result: Future[HomeLoadResult]) -> None:
        if error := result.exception():
            log.error("reload_failed", exc_info=error)
        else:
            loaded = result.result()
            count = self.apply_home_files(loaded)
            log.info("reloaded", homes=len(loaded.files), changed=count, bad=len(loaded.errors))
        was_requested_again, self._pending_reload_count = self._pending_reload_count > 1, 0
        self._changes.invalidate_cursors()
        if was_requested_again:
            self.request_reload()
        else:
            self._has_reloaded.set()

    def _report_file_errors(self, errors: Mapping[str, str]) -> None:
        for path in self._problems.get_subjects("bad_home") - errors.keys():
            self._problems.clear("bad_home", path)
        running = {str(home.file.path) for home in self._dispatcher.homes.values()}
        for path, error in errors.items():
            outcome = "its home runs unchanged" if path in running else "it is NOT being watched"
            self._problems.report("bad_home", f"{path} is unusable, so {outcome}:\n{error}", path)

    async def _shut_down(self) -> None:
        if self._responses.notifications:
            await self._responses.notifications.close()
        if self._home_assistant:
            await self._home_assistant.close()
        if self._outbox.alerts and self._publisher.is_online:
            with suppress(TimeoutError):
                drained = self._outbox.wait_until_delivered()
                await asyncio.wait_for(drained, OUTBOX_DRAIN_TIMEOUT_SECONDS)
        self._sessions.stop_receiving()
        self._commits.set_record(RUNNING_KEY, self._is_recovering_from_crash)
        await self._commits.close()
        self._sessions.close()
        self._log_sink.flush()
        log.info("stopped")

    def _get_status(self) -> DaemonStatus:
        session, home_assistant = self._session, self._home_assistant
        broker, is_connected = str(session.config.endpoint.address), session.state.is_connected
        if home_assistant and not self._uses_broker:
            broker, is_connected = f"{home_assistant.label}, with no broker", self._is_online()
        entity_message_count = home_assistant.feed.message_count if home_assistant else 0
        return {
            "version": __version__,
            "broker": broker,
            "client_id": session.config.client_id,
            "prefix": self._settings.prefix,
            "state_dir": str(self._state_dir),
            "uptime": self._clock.now() - self._started_at,
            "connected": is_connected,
            "online": self._is_online(),
            "durable": self._commits.is_durable,
            "problems": [{"kind": kind, "detail": text} for kind, text in self._problems.get_all()],
            "outbox": len(self._outbox.alerts),
            "unacknowledged": self._sessions.unacknowledged_count,
            "counters": {
                "messages": session.message_count + entity_message_count,
                "alerts": self._dispatcher.alert_count,
                "commits": self._commits.commit_count,
                "connections": session.connection_count,
                "redelivered": session.acks.duplicate_count,
                "thinned": self._rate_limiter.dropped_count,
                "dropped_alerts": self._outbox.dropped_alert_count,
                "dropped_log_lines": self._log_queue.dropped_count,
            },
            "homes": {},
        }
