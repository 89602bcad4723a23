"""Everyday tables, Delta, PostgreSQL, Kafka and a job's own Iceberg."""
