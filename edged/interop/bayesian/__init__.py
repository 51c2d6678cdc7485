"""Converts Home Assistant's `bayesian` binary sensors into a home that reads MQTT Statestream."""
