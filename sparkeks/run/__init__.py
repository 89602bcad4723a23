"""Runs jobs: uploads, creates and follows them on a cluster, or starts them on this machine."""
