"""The upgrade of a stack with Iceberg tables from the last release."""
