"""The catalog answers as stock Spark with Hive does, on the default runtime."""
