"""Finds event logs, on disk or in a team's folder, and tells which run each belongs to."""
