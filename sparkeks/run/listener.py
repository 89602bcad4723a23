"""Receives the client's progress messages, findings and log lines."""

import logging
from collections.abc import Sequence

from sparkeks.base.findings import Finding

_LEVELS = {"note": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


class Listener:
    """Writes to a logger. Override the methods to show things in another way."""

    def __init__(self, logger: logging.Logger | None = None) -> None:
        self.logger = logger or logging.getLogger("sparkeks")

    def say(self, text: str) -> None:
        """Show a step, such as an upload, or a change in a job's state."""
        self.logger.info("%s", text)

    def describe(self, text: str) -> None:
        """Show the pods, nodes and cost of a job that is about to be created."""
        self.say(text)

    def report(self, findings: Sequence[Finding]) -> None:
        for finding in findings:
            self.logger.log(_LEVELS[finding.severity], "%s", finding)

    def write(self, lines: bytes) -> None:
        """Show whole lines of the driver's log."""
        for line in lines.decode(errors="replace").splitlines():
            self.logger.info("%s", line)
