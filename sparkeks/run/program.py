"""Opens a project's stack offline, also where the project's program builds its settings in Python."""

import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sparkeks.base.findings import UserError
from sparkeks.model.project import aws_settings, load_stack, selected_stack
from sparkeks.model.project.program import builds_own_stack
from sparkeks.model.stack import Stack


def open_stack(project: Path, name: str | None) -> Stack:
    if builds_own_stack(project) and (built := _built_stack(project, name or selected_stack(project))):
        return replace(built, aws=built.aws or aws_settings(project, name))
    return load_stack(project, name)


def _built_stack(project: Path, name: str) -> Stack | None:
    """Run the program in a process of its own, since it can do anything, and the client must not import Pulumi."""
    with TemporaryDirectory(prefix="sparkeks-") as scratch:
        file = Path(scratch, "stack")
        command = [sys.executable, "-P", "-m", "sparkeks.plan", name, str(file)]
        done = subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if not file.exists():
            raise UserError(f"cannot run the project's program: {done.stderr.strip()}", code="program")
        result: Stack | UserError | None = pickle.loads(file.read_bytes())
    if isinstance(result, UserError):
        raise result
    return result
