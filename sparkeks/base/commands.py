"""Runs commands that must succeed."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from sparkeks.base.findings import UserError

Command = Sequence[str | Path]


def call(command: Command, *, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Return a command's output, or raise with the end of what it printed."""
    done = subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"`{' '.join(map(str, command))}` failed:\n{last_lines(done.stdout + done.stderr)}")
    return done.stdout


def last_lines(text: str) -> str:
    return "\n".join(text.strip().splitlines()[-15:])
