"""Turns troubles into advisories, without flapping, and into each alert's protection."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf

from edged.config.values import DAY, HOUR, MINUTE
from edged.engine.alert import AlertStateMachine
from edged.engine.alert_text import Text
from edged.engine.home_state import HomeState
from edged.engine.payloads import AlertProtection, ProtectionLevel, ProtectionPayload
from edged.engine.publisher import Publisher
from edged.engine.records import SupervisionRecord
from edged.engine.troubles import Trouble, are_conditions_masked, find_troubles
from edged.engine.wording import format_list

REPEAT_SECONDS = DAY
# A trouble has ended once it has been absent this long. Each relapse within a day multiplies it.
RESTORE_DELAY_SECONDS = 5 * MINUTE
RELAPSE_FACTOR = 4
MAX_REASON_COUNT = 20
NO_READING_REASON = "No sensor has a reading yet"
# One failed router or gateway gives many devices one of these conditions, each on its own topic.
_BATCHED_HEADLINES = {
    "offline": "offline",
    "stale": "silent",
    "removed": "no longer on the bridge",
    "unreadable": "unreadable",
}
MIN_BATCH_SIZE = 3
# For each of those conditions. Beyond this count, its troubles share one advisory an hour.
MAX_BURST_ADVISORY_COUNT, BURST_SECONDS = 3, 6 * HOUR
NEVER_ARMED_REASON = "Never armed, so intrusion is not watched; use `edged arm away`"
_LEVELS: tuple[ProtectionLevel, ...] = ("ok", "degraded", "unprotected")


@dataclass(slots=True)
class _Episode:
    """One cause of trouble, through any short gaps."""

    title: str
    sensors: list[str]
    changed_at: float
    is_active: bool = True
    active_before: float = 0.0  # seconds of activity up to `changed_at`
    advised_at: float | None = None
    restore_delay: float = RESTORE_DELAY_SECONDS
    is_restored: bool = False


def _get_batch_name(key: str) -> str:
    """Return a name that is shared by the troubles that may share an advisory."""
    condition = key.partition("/")[0]
    return condition if condition in _BATCHED_HEADLINES else key


class Supervisor:
    key = "supervision"
    is_urgent = False

    def __init__(self, state: HomeState, publisher: Publisher) -> None:
        self.deadline = inf
        self.troubles: dict[str, Trouble] = {}
        self._state = state
        self._publisher = publisher
        self._episodes: dict[str, _Episode] = {}

    def update(self, now: float) -> None:
        before = self.to_record()
        self.troubles = {trouble.key: trouble for trouble in find_troubles(self._state, now)}
        batches: dict[str, list[str]] = {}
        for key in self.troubles | self._episodes:
            batches.setdefault(_get_batch_name(key), []).append(key)
        self.deadline = inf
        for keys in batches.values():
            active = [key for key in keys if key in self.troubles]
            inactive = [key for key in keys if key not in self.troubles]
            deadline = min(self._update_active(active, now), self._update_inactive(inactive, now))
            self.deadline = min(self.deadline, deadline)
        if self.to_record() != before:
            self._state.dirty_records[self] = None
        self._publisher.publish_protection(self.compute_protection())

    def _update_active(self, keys: Sequence[str], now: float) -> float:
        """Send the advisories that are due for one batch, and return the time of the next."""
        for key in keys:
            episode = self._episodes.setdefault(key, _Episode(self.troubles[key].title, [], now))
            if not episode.is_active:
                episode.is_active, episode.changed_at = True, now
        if due := [key for key in keys if now >= self._get_due_time(key)]:
            times = {self._episodes[key].advised_at for key in keys}
            recent = [time for time in times if time is not None and now < time + BURST_SECONDS]
            if len(recent) >= MAX_BURST_ADVISORY_COUNT and now < max(recent) + HOUR:
                return max(recent) + HOUR
            batch = [key for key in keys if key in due or self._episodes[key].advised_at is None]
            for group in [batch] if len(batch) >= MIN_BATCH_SIZE else [[key] for key in due]:
                self._publish_trouble(group, now)
        return min(map(self._get_due_time, keys), default=inf)

    def _get_due_time(self, key: str) -> float:
        episode = self._episodes[key]
        if episode.advised_at is None:
            return episode.changed_at + self.troubles[key].delay - episode.active_before
        return episode.advised_at + REPEAT_SECONDS

    def _publish_trouble(self, keys: Sequence[str], now: float) -> None:
        troubles = [self.troubles[key] for key in keys]
        for trouble in troubles:
            episode = self._episodes[trouble.key]
            if episode.is_restored:
                episode.restore_delay = min(DAY, episode.restore_delay * RELAPSE_FACTOR)
            episode.title, episode.sensors = trouble.title, list(trouble.sensors)
            episode.advised_at, episode.is_restored = now, False
        sensors = self._collect_sensors(keys)
        text = Text(troubles[0].title, troubles[0].message)
        if len(keys) > 1:
            # Safety and water sensors are named first.
            members = [self._state.sensors[name] for name in sensors]
            members.sort(key=lambda sensor: not sensor.traits.is_safety_critical)
            subject = format_list(sensor.display_name for sensor in members)
            message = f"{subject} cannot report an alarm. Check the network or gateway they share."
            text = Text(self._get_title(keys), message)
        is_urgent = any(trouble.is_urgent for trouble in troubles)
        self._publisher.publish_advisory("trouble", text, sensors, now, is_urgent)

    def _collect_sensors(self, keys: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(name for key in keys for name in self._episodes[key].sensors))

    def _get_title(self, keys: Sequence[str]) -> str:
        if len(keys) == 1:
            return self._episodes[keys[0]].title
        headline = _BATCHED_HEADLINES[_get_batch_name(keys[0])]
        return f"{len(self._collect_sensors(keys))} sensors are {headline}"

    def _update_inactive(self, keys: Sequence[str], now: float) -> float:
        """Send the `restored` advisories that are due for one batch, and return the next time."""
        end_times = {key: self._deactivate(key, now) for key in keys}
        deadline = min((time for time in end_times.values() if time > now), default=inf)
        ended = [key for key, time in end_times.items() if time <= now]
        due = [key for key in ended if self._episodes[key].advised_at is not None]
        # Devices that were reported together return one by one, so wait up to an hour for the rest.
        advised_times = {self._episodes[key].advised_at for key in due}
        if due and any(
            episode.advised_at in advised_times
            and key not in due
            and _get_batch_name(key) == _get_batch_name(due[0])
            for key, episode in self._episodes.items()
        ):
            timeout_at = min(end_times[key] for key in due) + HOUR
            if now < timeout_at:
                deadline, ended = min(deadline, timeout_at), [k for k in ended if k not in due]
                due = []
        for group in [due] if len(due) >= MIN_BATCH_SIZE else [[key] for key in due]:
            self._publish_restored(group, now)
        for key in ended:
            episode = self._episodes[key]
            episode.active_before = 0.0
            if episode.is_restored and now < episode.changed_at + DAY:
                deadline = min(deadline, episode.changed_at + DAY)
            else:
                del self._episodes[key]
        return deadline

    def _deactivate(self, key: str, now: float) -> float:
        """Record that the trouble is absent, and return when it counts as having ended."""
        episode = self._episodes[key]
        if episode.advised_at is not None and are_conditions_masked(self._state, episode.sensors):
            return inf
        # The key of unlisted devices holds their names, so it changes when one more appears.
        prefix = "/".join(key.split("/")[:2]) + "/"
        if key.startswith("unlisted/") and any(other.startswith(prefix) for other in self.troubles):
            episode.advised_at = None
        if episode.is_active:
            episode.active_before += now - episode.changed_at
            episode.is_active, episode.changed_at = False, now
        return episode.changed_at + episode.restore_delay

    def _publish_restored(self, keys: Sequence[str], now: float) -> None:
        text = Text(f"Resolved: {self._get_title(keys)}", "This no longer reduces your protection.")
        self._publisher.publish_advisory("restored", text, self._collect_sensors(keys), now)
        for key in keys:
            self._episodes[key].advised_at, self._episodes[key].is_restored = None, True

    def compute_protection(self) -> ProtectionPayload:
        state = self._state
        if state.is_supervision_dirty:
            self.troubles = {trouble.key: trouble for trouble in find_troubles(state, state.time)}
        alerts = {name: self._assess_alert(alert) for name, (_, alert) in state.alerts.items()}
        reasons = [trouble.title for trouble in self.troubles.values()]
        if state.walk_test.is_running:
            reasons.insert(0, "A walk test is running")
        levels: Iterable[ProtectionLevel] = (entry["status"] for entry in alerts.values())
        level = max((_LEVELS[bool(reasons)], *levels), key=_LEVELS.index)
        # An owner may never intend to arm, so this is no trouble and leaves the home's level.
        if state.own_panel and not state.own_panel.has_been_armed:
            for name in state.intrusion_alerts:
                if all(
                    state.sensors[s].traits.is_intrusion
                    for s in state.alerts[name][1].model.sensors
                ):
                    alerts[name]["status"] = "unprotected"
                    alerts[name]["reasons"].insert(0, NEVER_ARMED_REASON)
        return {"status": level, "reasons": reasons[:MAX_REASON_COUNT], "alerts": alerts}

    def _assess_alert(self, alert: AlertStateMachine) -> AlertProtection:
        """An alert is unprotected if none of the sensors that could open it alone can report."""
        reasons = ["A walk test is running"] if self._state.walk_test.is_running else []
        blind: set[str] = set()
        is_unprotected = False
        for trouble, applies_directly in self._iterate_troubles(alert):
            reasons.append(trouble.title)
            if trouble.is_blinding:
                blind.update(trouble.sensors)
                is_unprotected |= applies_directly
        is_unprotected |= bool(blind) and alert.model.primary_sensors <= blind
        if not reasons and self._lacks_readings(alert):
            reasons.append(NO_READING_REASON)
        level = _LEVELS[2 if is_unprotected else bool(reasons)]
        return {"status": level, "reasons": reasons[:MAX_REASON_COUNT]}

    def _lacks_readings(self, alert: AlertStateMachine) -> bool:
        """Whether nothing shows yet that any of its topics is right."""
        sensors = (self._state.sensors[name] for name in alert.model.primary_sensors)
        return bool(alert.model.primary_sensors) and not any(
            sensor.has_reported or sensor.source.clears_after or not sensor.source.topic
            for sensor in sensors
        )

    def _iterate_troubles(self, alert: AlertStateMachine) -> Iterator[tuple[Trouble, bool]]:
        for trouble in self.troubles.values():
            applies_directly = trouble.alerts is None or alert.name in trouble.alerts
            if applies_directly or not alert.model.sensors.isdisjoint(trouble.sensors):
                yield trouble, applies_directly

    def to_record(self) -> SupervisionRecord:
        return {
            "episodes": {
                key: {
                    "title": episode.title,
                    "sensors": episode.sensors,
                    "changed_at": episode.changed_at,
                    "active": episode.is_active,
                    "active_before": episode.active_before,
                    "advised_at": episode.advised_at,
                    "restore_delay": episode.restore_delay,
                    "restored": episode.is_restored,
                }
                for key, episode in self._episodes.items()
            }
        }

    def restore(self, record: SupervisionRecord) -> None:
        self._episodes = {
            key: _Episode(
                entry["title"],
                entry["sensors"],
                entry["changed_at"],
                entry["active"],
                entry["active_before"],
                entry["advised_at"],
                entry["restore_delay"],
                entry["restored"],
            )
            for key, entry in record["episodes"].items()
        }
