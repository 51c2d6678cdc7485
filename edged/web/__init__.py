"""The web console: a process of its own that presents the control API and the analyses."""
