"""`up` after a destroy, and under another AWS profile."""
