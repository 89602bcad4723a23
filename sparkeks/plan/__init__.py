"""Finds what a stack would create, by running its program against a simulated Pulumi engine and AWS account."""
