"""One home's mutable state and behaviour, with no clock, socket, file or log."""
