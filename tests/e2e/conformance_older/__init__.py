"""The conformance suite and Java's unit tests on the other runtimes."""
