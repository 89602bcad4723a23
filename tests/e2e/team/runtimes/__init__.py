"""Pi, Iceberg merges and concurrent appends on each runtime."""
