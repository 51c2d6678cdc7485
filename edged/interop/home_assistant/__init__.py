"""Home Assistant's WebSocket API: the connection, entity states, history and registries."""
