"""`edged init --upgrade`: the preset form of a home that release 0.1.0 generated."""
