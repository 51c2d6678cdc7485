"""The MQTT client: connection, session state, subscriptions, acknowledgements and outbox."""
