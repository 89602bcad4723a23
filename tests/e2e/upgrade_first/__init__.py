"""The upgrade of a stack from the first release."""
