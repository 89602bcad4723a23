"""Loads, completes, places and checks a job, without a cluster."""
