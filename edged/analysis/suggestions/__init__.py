"""Turns `false` labels into changes of the home file, each with its evidence and its price."""
