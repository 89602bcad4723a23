"""Decides on which nodes a job's pods will run."""
