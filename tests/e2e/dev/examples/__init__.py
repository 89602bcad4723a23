"""The CPU examples and TPC-DS."""
