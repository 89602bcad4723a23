"""Suites that share one deployment of `dev`."""
