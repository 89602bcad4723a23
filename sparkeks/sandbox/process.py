"""Daemons whose whole process tree ends with them."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sparkeks.base.commands import Command, last_lines
from sparkeks.base.findings import UserError


def wait_until(ready: Callable[[], object], seconds: float, what: str) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline:
            raise UserError(f"gave up after {seconds:.0f} s of waiting for {what}")
        time.sleep(0.3)


@dataclass(frozen=True)
class Daemon:
    """A command in a PID namespace of its own, so that the kernel ends its descendants and drops its mounts.

    It holds a lock for as long as it lives. A process id alone could have passed to another process.
    """

    folder: Path

    @property
    def pid(self) -> int:
        return int((self.folder / "pid").read_text())

    @property
    def log(self) -> Path:
        return self.folder / "log"

    def running(self) -> bool:
        import fcntl  # Windows has none, and imports this module for the demo's fallback

        try:
            with (self.folder / "pid").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False

    def start(self, command: Command, env: Mapping[str, str], *, own_network: bool = False) -> None:
        import fcntl

        self.folder.mkdir(parents=True, exist_ok=True)
        unshare = ["unshare", "--mount-proc", "--pid", "--fork", "--kill-child", *(["--net"] if own_network else [])]
        with (self.folder / "pid").open("w") as lock, self.log.open("w") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            child = subprocess.Popen(
                [*unshare, "tini-static", "--", *command],
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
            lock.write(str(child.pid))

    def wait_until_ready(self, what: str) -> None:
        """Wait for the daemon to create the file `ready` in its folder."""
        wait_until(lambda: (self.folder / "ready").exists() or not self.running(), 300, f"{what} (see {self.log})")
        if not self.running():
            raise UserError(f"{what} did not start:\n{last_lines(self.log.read_text())}")

    def stop(self) -> None:
        if self.running():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            wait_until(lambda: not self.running(), 60, f"process {self.pid} to end")
