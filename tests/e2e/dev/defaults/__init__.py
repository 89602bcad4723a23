"""Ordinary jobs that a default could harm, and `doctor` on real failures."""
