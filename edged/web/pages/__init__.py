"""The request handlers, one module for each screen."""
