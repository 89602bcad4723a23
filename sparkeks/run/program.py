"""The platform of a project whose program builds its settings in Python."""

import json
import subprocess
import sys
from pathlib import Path

from sparkeks.base.findings import Finding, InputError, UserError
from sparkeks.cluster.connect import Target, connect
from sparkeks.model.platform import Platform, read_platform


def program_platform(project: Path, stack: str) -> tuple[Platform, list[Finding]]:
    """From a plan of the program; where that cannot run offline, from the deployed stack."""
    # In a process of its own, since the program can do anything, and the job tools do without the Pulumi SDK.
    command = [sys.executable, "-P", "-m", "sparkeks", "plan", "--json", "--stack", stack]
    done = subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    try:
        plan = json.loads(done.stdout)
    except ValueError:
        raise UserError(f"cannot run the project's program: {done.stderr.strip()}", code="program") from None
    findings = [Finding(**found) for found in plan["findings"]]
    if not done.returncode:
        return read_platform(plan["platform"]), [found for found in findings if found.code != "lookup"]
    if any(found.code == "lookup" for found in findings):
        try:
            message = "the program cannot run offline, so this uses the platform as it is deployed"
            return connect(Target(stack)).platform, [Finding(None, None, "note", "lookup", message)]
        except UserError as error:
            findings += error.findings
    raise InputError(findings)
