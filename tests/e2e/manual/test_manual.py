"""The README's steps for a real account and the tutorial, run in a sandbox as they are written."""

import re
import subprocess
import sys
from datetime import UTC, datetime

from tests.e2e.sandboxes import require_sandbox

NAME = ("--name", "e2e-manual")
# Stands for the night.
WAIT = """timeout 600 bash -c 'until sparkeks jobs | grep nightly.*COMPLETED; do sleep 3; done'
kubectl patch scheduledsparkapplication/nightly-visits -n spark-team-a --type=merge -p '{"spec":{"suspend":true}}'
"""


def blocks(page):
    return re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def shell(script, cwd, *prefix):
    command = [*prefix, "env", "-u", "PYTHONPATH", "PULUMI_SKIP_CONFIRMATIONS=true", "bash", "-exc", script]
    done = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    print(done.stdout)
    assert done.returncode == 0, done.stdout[-5000:]
    return done.stdout


def in_sandbox(script, project, sparkeks):
    require_sandbox()
    try:
        shell(f"{sparkeks} sandbox up {' '.join(NAME)}", project)
        return shell(script, project, "env", "-u", "PYTHONPATH", sparkeks, "sandbox", "run", *NAME, "--")
    finally:
        subprocess.run([sparkeks, "sandbox", "down", *NAME], check=True)


def test_the_readme_in_a_fresh_clone(root, tmp_path):
    clone = tmp_path / "sparkeks"
    subprocess.run(["git", "clone", "--quiet", root, clone], check=True)
    shell("make setup", clone)
    (steps,) = (block for block in blocks(clone / "README.md") if "pulumi login" in block)
    said = in_sandbox(steps.replace("us-west-2", "us-east-2"), clone, clone / ".venv/bin/sparkeks")
    assert "us-east-2" in said and "Idle cost: $" in said and "taxi succeeded" in said
    assert shell("git status --short", clone).splitlines()[1:] == []


def test_the_tutorial_from_a_wheel(root, tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, root], check=True)
    install, *steps = blocks(root / "docs/tutorial.md")
    # `pulumi install` would download plugins. In the sandbox, Pulumi has a Python environment and plugins of its own.
    shell(install.partition("pulumi install")[0].replace("SOURCE", "./*.whl"), tmp_path)
    script = "".join(steps).replace("aws login\n", "").replace("0 2 * * *", "* * * * *")
    script = script.replace("sparkeks report", f"{WAIT}sparkeks report")
    said = in_sandbox(script, tmp_path / "my-spark", tmp_path / "tools/bin/sparkeks")
    days = re.findall(r"^\| ?(\d{4}-\d\d-\d\d) ?\| ?100 *\|$", said, re.MULTILINE)
    assert days == ["2026-12-01", f"{datetime.now(UTC):%F}"]
