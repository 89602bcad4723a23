"""Comet and RAPIDS give Spark's rows, and a job can use a store of its own."""
