"""A running platform: connecting to it, and its jobs, logs and web UIs."""
