"""Advises a better size for a job's next run."""
