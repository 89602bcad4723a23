"""GPU jobs, Comet, sessions, class archives and warm nodes."""
