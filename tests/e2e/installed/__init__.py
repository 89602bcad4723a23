"""`init`, `plan` and the demo, after an install from a wheel and from Git."""
