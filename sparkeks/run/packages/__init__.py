"""Builds a job's Python packages for the nodes."""
