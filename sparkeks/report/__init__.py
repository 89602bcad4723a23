"""What a run cost and wasted, from its event log."""
