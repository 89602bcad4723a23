"""The tests that need the sandbox or a real Spark. Each folder with tests is a suite: see `suites.py`."""
