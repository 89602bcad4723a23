"""Bursts of jobs within their quotas, and every way in which a job ends."""
