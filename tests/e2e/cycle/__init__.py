"""The dev cycle: deploy `dev`, run Pi and destroy it. Also Java's format and unit tests."""
