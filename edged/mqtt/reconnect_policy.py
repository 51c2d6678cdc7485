"""When to reconnect, with which protocol version, and what repeated failures indicate."""

from collections import deque

from edged.mqtt.connection import ALL_FEATURES, BrokerFeatures, ConnectionFailure, FailureKind
from edged.mqtt.endpoint import ProtocolChoice

MIN_RETRY_SECONDS = 0.05
MAX_RETRY_SECONDS = 0.5  # short, because no alarm is received while disconnected
FIRST_CONNACK_TIMEOUT_SECONDS = 1.5  # some brokers never answer an MQTT 5 CONNECT
CONNACK_TIMEOUT_SECONDS = 5.0
STABLE_CONNECTION_SECONDS = 30.0
CLIENT_ID_CONFLICT_DISCONNECT_COUNT = 4  # within STABLE_CONNECTION_SECONDS
V5_FALLBACK_FAILURE_COUNT = 3  # on a broker that has accepted MQTT 5 before
# MQTT 3.1.1 announces no features. A broker closes the connection if the will needs one it lacks.
FEATURE_CANDIDATES = [BrokerFeatures(qos, retain) for qos in (1, 0) for retain in (True, False)]


class ReconnectPolicy:
    def __init__(self, protocol: ProtocolChoice, *, has_will: bool = False) -> None:
        self.features = ALL_FEATURES
        self._has_will = has_will
        self._accepted_features = ALL_FEATURES
        self.use_v5 = protocol != "3.1.1"
        self._is_automatic = protocol == "auto"
        self._has_v5_succeeded = False
        self._handshake_failure_count = 0
        self._retry_seconds = MIN_RETRY_SECONDS
        self._disconnect_times: deque[float] = deque(maxlen=CLIENT_ID_CONFLICT_DISCONNECT_COUNT)

    def get_connack_timeout(self) -> float:
        is_first_attempt = not (self._has_v5_succeeded or self._handshake_failure_count)
        if self.use_v5 and self._is_automatic and is_first_attempt:
            return FIRST_CONNACK_TIMEOUT_SECONDS
        return CONNACK_TIMEOUT_SECONDS

    def take_retry_delay(self) -> float:
        delay = self._retry_seconds
        self._retry_seconds = min(2 * delay, MAX_RETRY_SECONDS)
        return delay

    def record_connack(self, features: BrokerFeatures) -> bool:
        """Return False if the connection must be repeated with all features.

        A broker that is starting also closes connections, so in MQTT 3.1.1 reduced features count
        only if two searches in a row end at them.
        """
        is_search_result = self._has_will and not self.use_v5 and features != ALL_FEATURES
        is_confirmed = not is_search_result or features == self._accepted_features
        self._accepted_features = features
        self.features = features if is_confirmed else ALL_FEATURES
        self._handshake_failure_count = 0
        self._has_v5_succeeded |= self.use_v5
        return is_confirmed

    def record_connect_failure(self, failure: ConnectionFailure) -> bool:
        """Return whether to report it: a first failure may only mean the wrong version."""
        if failure.kind is FailureKind.UNSUPPORTED_QOS and self.features.max_qos:
            self.features = self.features._replace(max_qos=0)
            return False
        if failure.kind is FailureKind.UNSUPPORTED_RETAIN and self.features.can_retain:
            self.features = self.features._replace(can_retain=False)
            return False
        if failure.kind is FailureKind.CLOSED and self._has_will and not self.use_v5:
            index = FEATURE_CANDIDATES.index(self.features) + 1
            self.features = FEATURE_CANDIDATES[index % len(FEATURE_CANDIDATES)]
        if failure.kind is FailureKind.UNREACHABLE:
            if self._has_will:
                self.features = ALL_FEATURES
            self._disconnect_times.clear()  # the broker stopped, so no client took the session
            self.use_v5 |= self._has_v5_succeeded
        elif self._is_automatic and failure.may_be_protocol_mismatch:
            self._handshake_failure_count += 1
            # A broker that is shutting down also leaves a CONNECT unanswered.
            is_retry = self._handshake_failure_count < V5_FALLBACK_FAILURE_COUNT
            self.use_v5 = not self.use_v5 or (self._has_v5_succeeded and is_retry)
            return self._handshake_failure_count > 1
        return True

    def record_disconnect(self, duration: float, now: float) -> None:
        """Record the end of an accepted connection."""
        if duration > STABLE_CONNECTION_SECONDS:
            self.use_v5 |= self._has_v5_succeeded
            self._retry_seconds = MIN_RETRY_SECONDS
        self._disconnect_times.append(now)

    def is_client_id_conflict_likely(self, now: float) -> bool:
        times = self._disconnect_times
        return len(times) == times.maxlen and now - times[0] < STABLE_CONNECTION_SECONDS
