"""The operations that the control socket and the metrics server offer, independent of transport."""

import asyncio
from collections.abc import Awaitable, Callable

from edged.daemon.change_feed import ChangeFeed
from edged.daemon.clock import Clock
from edged.daemon.dispatcher import HomeDispatcher
from edged.daemon.schemas import Changes, Command, DaemonStatus, HomeDetails, HomeSummary
from edged.engine.engine import Engine
from edged.errors import InputError
from edged.storage.commit_scheduler import CommitScheduler


class ControlApi:
    """Its methods run on the daemon's loop, and raise InputError to refuse a request."""

    def __init__(
        self,
        get_daemon_status: Callable[[], DaemonStatus],
        clock: Clock,
        dispatcher: HomeDispatcher,
        commits: CommitScheduler,
        changes: ChangeFeed,
        reload: Callable[[], Awaitable[None]],
    ) -> None:
        self.reload = reload  # returns once the home files have been reloaded
        self._changes = changes
        self._get_daemon_status = get_daemon_status
        self._clock = clock
        self._dispatcher = dispatcher
        self._commits = commits

    async def get_status(
        self, home_name: str | None = None, *, include_homes: bool = True
    ) -> DaemonStatus:
        """Return the status of the daemon, and of `home_name` or else every home."""
        status, dispatcher = self._get_daemon_status(), self._dispatcher
        homes = [dispatcher.get_home(home_name)] if home_name else [*dispatcher.homes.values()]
        for home in homes if include_homes else ():
            with dispatcher.isolate_exceptions(home.name):
                home_status = home.engine.get_status(self._clock.now())
                status["homes"][home.name] = {**home_status, "file": str(home.file.path.absolute())}
            await asyncio.sleep(0)  # alarms are processed between homes
        return status

    async def get_summaries(self) -> dict[str, HomeSummary]:
        """Return every home's summary, with those that need attention first."""
        summaries = {}
        for home in [*self._dispatcher.homes.values()]:
            with self._dispatcher.isolate_exceptions(home.name):
                summaries[home.name] = _build_summary(home.engine)
            await asyncio.sleep(0)
        return dict(sorted(summaries.items(), key=lambda item: _get_attention_rank(item[1])))

    def get_home_details(self, home_name: str) -> HomeDetails:
        home = self._dispatcher.get_home(home_name)
        with self._dispatcher.isolate_exceptions(home.name):
            return {
                **home.engine.get_status(self._clock.now()),
                "file": str(home.file.path.absolute()),
                "latest": home.engine.get_latest_alerts(),
            }
        raise InputError(f"internal error in home {home.name}; see the daemon's log")

    async def wait_for_changes(self, cursor: str) -> Changes:
        """Return once a home has changed after `cursor`, or else after about a second."""
        cursor, homes = await self._changes.wait_for_changes(cursor)
        return {"cursor": cursor, "homes": homes, "daemon": self._get_daemon_status()}

    async def execute_command(self, home_name: str | None, command: Command) -> str:
        """Return the reply once the command's effect is durable."""
        reply = await self._dispatcher.command_gate.execute(home_name, command, "socket")
        await self.flush()
        return reply

    async def flush(self) -> None:
        await self._commits.flush()


def _build_summary(engine: Engine) -> HomeSummary:
    state = engine.state
    unhealthy = [
        sensor
        for name, sensor in state.sensors.items()
        if sensor.value is None or name in state.sensor_conditions
    ]
    return {
        "protection": engine.get_protection(),
        "open": [name for name, (_, alert) in state.alerts.items() if alert.incident_id],
        "bypassed": [sensor.name for sensor in unhealthy if sensor.is_bypassed],
        "sensor_count": len(state.sensors),
        "unhealthy_count": len(unhealthy),
    }


def _get_attention_rank(summary: HomeSummary) -> tuple[bool, int, bool]:
    level = ("unprotected", "degraded", "ok").index(summary["protection"]["status"])
    return not summary["open"], level, not summary["unhealthy_count"]
