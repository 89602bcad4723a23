"""The checks of a completed job. A decorator of `spec.checks`, or `placement_check`, makes a function one."""
