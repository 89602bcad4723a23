"""A stack on a cluster that already exists, and the example that uses sparkeks as a library."""
