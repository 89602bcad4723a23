"""The README and the tutorial, run as they are written."""
