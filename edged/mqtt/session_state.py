"""The states of an MQTT session, and every legal transition between them."""

from enum import Enum, auto


class SessionState(Enum):
    DISCONNECTED = auto()  # waiting to reconnect
    CONNECTING = auto()  # DNS, TCP and TLS, on a thread
    AWAITING_CONNACK = auto()
    SYNCHRONIZING = auto()  # subscribing, and receiving the backlog and the retained messages
    READY = auto()
    RESUBSCRIBING = auto()  # the filters changed; receiving their retained messages
    CLOSED = auto()

    @property
    def is_connected(self) -> bool:
        return self in (SessionState.SYNCHRONIZING, SessionState.READY, SessionState.RESUBSCRIBING)


class SessionEvent(Enum):
    CONNECT = auto()
    SOCKET_OPENED = auto()
    CONNACK_RECEIVED = auto()
    SUBSCRIBE = auto()
    SYNCHRONIZED = auto()
    CONNECTION_LOST = auto()
    CLOSE = auto()


TRANSITIONS: dict[SessionState, dict[SessionEvent, SessionState]] = {
    SessionState.DISCONNECTED: {
        SessionEvent.CONNECT: SessionState.CONNECTING,
        SessionEvent.CLOSE: SessionState.CLOSED,
    },
    SessionState.CONNECTING: {
        SessionEvent.SOCKET_OPENED: SessionState.AWAITING_CONNACK,
        SessionEvent.CONNECTION_LOST: SessionState.DISCONNECTED,
        SessionEvent.CLOSE: SessionState.CLOSED,
    },
    SessionState.AWAITING_CONNACK: {
        SessionEvent.CONNACK_RECEIVED: SessionState.SYNCHRONIZING,
        SessionEvent.CONNECTION_LOST: SessionState.DISCONNECTED,
        SessionEvent.CLOSE: SessionState.CLOSED,
    },
    SessionState.SYNCHRONIZING: {
        SessionEvent.SUBSCRIBE: SessionState.SYNCHRONIZING,
        SessionEvent.SYNCHRONIZED: SessionState.READY,
        SessionEvent.CONNECTION_LOST: SessionState.DISCONNECTED,
        SessionEvent.CLOSE: SessionState.CLOSED,
    },
    SessionState.READY: {
        SessionEvent.SUBSCRIBE: SessionState.RESUBSCRIBING,
        SessionEvent.CONNECTION_LOST: SessionState.DISCONNECTED,
        SessionEvent.CLOSE: SessionState.CLOSED,
    },
    SessionState.RESUBSCRIBING: {
        SessionEvent.SUBSCRIBE: SessionState.RESUBSCRIBING,
        SessionEvent.SYNCHRONIZED: SessionState.READY,
        SessionEvent.CONNECTION_LOST: SessionState.DISCONNECTED,
        SessionEvent.CLOSE: SessionState.CLOSED,
    },
    SessionState.CLOSED: {},
}


def get_next_state(state: SessionState, event: SessionEvent) -> SessionState:
    if event not in TRANSITIONS[state]:
        raise RuntimeError(f"session event {event.name} is illegal in state {state.name}")
    return TRANSITIONS[state][event]
