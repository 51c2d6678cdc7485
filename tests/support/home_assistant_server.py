"""The part of Home Assistant's WebSocket API that edged uses, on loopback.

`python -m benchmarks.home_assistant_source VENV` checks its answers against the real one's.
"""

import json
import threading
import time
from contextlib import suppress
from datetime import datetime
from itertools import count

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

TOKEN = "eyJ0b2tlbg.c2VjcmV0.c2lnbmF0dXJl"
SERVICES = ("valve.close_valve", "valve.open_valve", "notify.mobile_app_phone", "notify.notify")
STATES_BY_SERVICE = {"valve.close_valve": "closed", "valve.open_valve": "open"}


class _Refusal(Exception):
    """Its arguments are the code and the message of an error result."""


class HomeAssistantServer:
    def __init__(self, **server_options):
        self.token, self.is_admin, self.is_reachable = TOKEN, True, True
        self.services, self.unrecorded_entities = set(SERVICES), set()
        self.registries = {"entity": [], "device": [], "area": []}
        self.calls = []  # (service, entities, data)
        self.login_count = 0
        self._states, self._history = {}, []
        self._subscriptions = {}  # by (socket, id): a set of entities, or an event type
        self._sockets, self._lock, self._event_ids = set(), threading.RLock(), count()
        self._server = serve(self._serve_client, "127.0.0.1", 0, **server_options)
        self.url = f"http://127.0.0.1:{self._server.socket.getsockname()[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self.disconnect()
        self._server.shutdown()

    def disconnect(self):
        """Close every connection, and accept none until `is_reachable` is set."""
        self.is_reachable = False
        for socket in list(self._sockets):
            socket.close()

    def set_state(self, entity, state, *, seconds_ago=0.0, **attributes):
        with self._lock:
            old, now = self._states.get(entity), time.time() - seconds_ago
            new = {"s": state, "a": (old["a"] if old else {}) | attributes, "lc": now}
            if old is None:
                event = {"a": {entity: new}}
            elif (old["s"], old["a"]) == (state, new["a"]):
                return
            else:
                added = {"s": state, "lc": now} if old["s"] != state else {"lu": now}
                new |= {} if old["s"] != state else {"lc": old["lc"], "lu": now}
                changed = {
                    key: value for key, value in attributes.items() if old["a"].get(key) != value
                }
                event = {"c": {entity: {"+": added | ({"a": changed} if changed else {})}}}
            self._states[entity] = new
            if entity not in self.unrecorded_entities:
                self._history.append((entity, new | {"lu": now}))
            self._broadcast(entity, event)

    def remove_entity(self, entity):
        with self._lock:
            del self._states[entity]
            self._broadcast(entity, {"r": [entity]})

    def fire_event(self, event_type, data):
        context = {"id": str(next(self._event_ids))}
        self._broadcast(event_type, {"event_type": event_type, "data": data, "context": context})

    def get_calls(self, service):
        return [(entities, data) for name, entities, data in self.calls if name == service]

    def _broadcast(self, subject, event):
        for (socket, message_id), subjects in list(self._subscriptions.items()):
            if subject in subjects:
                _send(socket, id=message_id, type="event", event=event)

    def _serve_client(self, socket):
        if not self.is_reachable:
            return
        self._sockets.add(socket)
        with suppress(ConnectionClosed):
            _send(socket, type="auth_required")
            token = json.loads(socket.recv())["access_token"]
            self.login_count += 1
            _send(socket, type="auth_ok" if token == self.token else "auth_invalid")
            while token == self.token:
                request = json.loads(socket.recv())
                with self._lock:
                    self._answer_request(socket, request)
        self._sockets.discard(socket)

    def _answer_request(self, socket, request):
        if request["type"] == "ping":
            _send(socket, id=request["id"], type="pong")
            return
        try:
            result, event = self._execute_request(socket, request)
        except _Refusal as refusal:
            error = dict(zip(("code", "message"), refusal.args, strict=True))
            _send(socket, id=request["id"], type="result", success=False, error=error)
            return
        _send(socket, id=request["id"], type="result", success=True, result=result)
        if event is not None:
            _send(socket, id=request["id"], type="event", event=event)

    def _execute_request(self, socket, request):
        """Return the result, and the first event of a subscription or None."""
        match request["type"].split("/"):
            case ["subscribe_entities"]:
                entities = self._subscriptions[socket, request["id"]] = set(request["entity_ids"])
                return None, {"a": {e: s for e, s in self._states.items() if e in entities}}
            case ["subscribe_events"]:
                if not self.is_admin:
                    raise _Refusal("unauthorized", "Unauthorized")
                self._subscriptions[socket, request["id"]] = {request["event_type"]}
                return None, None
            case ["unsubscribe_events"]:
                return None, None
            case ["history", "stream"]:
                return None, {"states": self._query_history(request)}
            case ["history", "history_during_period"]:
                return self._query_history(request), None
            case ["get_config"]:
                return {"state": "RUNNING"}, None
            case ["get_states"]:
                states = self._states.items()
                return [
                    {"entity_id": e, "state": s["s"], "attributes": s["a"]} for e, s in states
                ], None
            case ["get_services"]:
                listing = {}
                for domain, name in (service.split(".") for service in self.services):
                    listing.setdefault(domain, {})[name] = {}
                return listing, None
            case ["config", registry, "list"]:
                return self.registries[registry.removesuffix("_registry")], None
            case ["call_service"]:
                return self._call_service(request), None
        raise _Refusal("unknown_command", "Unknown command.")

    def _call_service(self, request):
        service = f"{request['domain']}.{request['service']}"
        if service not in self.services:
            raise _Refusal("not_found", f"Service {service} not found.")
        entities = request.get("target", {}).get("entity_id", [])
        self.calls.append((service, entities, request["service_data"]))
        for entity in entities if service in STATES_BY_SERVICE else ():
            if entity in self._states:
                self.set_state(entity, STATES_BY_SERVICE[service])
        return {"context": {}}

    def _query_history(self, request):
        start = datetime.fromisoformat(request["start_time"]).timestamp()
        end = datetime.fromisoformat(request.get("end_time", "2999-01-01")).timestamp()
        rows = {}
        for entity, state in self._history:
            if entity in request["entity_ids"] and state["lu"] < end:
                row = {"s": state["s"], "lu": max(start, state["lu"])}
                row["a"] = {} if request["no_attributes"] else state["a"]
                if state["lu"] > start:
                    row |= {} if state["lc"] == state["lu"] else {"lc": state["lc"]}
                    rows.setdefault(entity, []).append(row)
                elif request["include_start_time_state"]:
                    rows[entity] = [row]
        return rows


def _send(socket, **message):
    with suppress(ConnectionClosed):
        socket.send(json.dumps(message))
