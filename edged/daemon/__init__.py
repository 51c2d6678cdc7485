"""The daemon: wiring, the dispatcher, event sinks and the control API."""
