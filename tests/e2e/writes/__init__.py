"""Suites that write to an emulated S3 from local Spark of each runtime."""
