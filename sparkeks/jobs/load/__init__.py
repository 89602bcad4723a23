"""Turns a file and its flags into jobs."""
