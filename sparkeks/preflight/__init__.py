"""Checks whether an AWS account is ready for a stack. Every call here only reads."""
