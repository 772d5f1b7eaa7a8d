"""The operator console: a web page and an rqt plugin that share the `Operator` interface."""
