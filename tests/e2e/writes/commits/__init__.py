"""Overlapping writes, Hive tables and Delta's commits lose no rows."""
