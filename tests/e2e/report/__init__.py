"""`report` against Spark's history server, TPC-DS against DuckDB, and the Spark dashboard."""
