"""sparkeks as a user gets it: installed outside the checkout, with only the dependencies that it declares."""

import json
import subprocess
import sys

import pytest

from tests.e2e.sandboxes import require_sandbox


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_gives_a_project_where_plan_and_the_demo_work(origin, programs, root, tmp_path):
    source = f"git+{root.as_uri()}"
    if origin == "wheel":
        run(programs / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, root)
        (source,) = tmp_path.glob("*.whl")
    run(programs / "pip", "uninstall", "--yes", "sparkeks")
    run(programs / "pip", "install", "--no-compile", source)

    project = tmp_path / "my-spark"
    run(programs / "sparkeks", "init", project)
    assert ("vendor/sparkeks-" if origin == "wheel" else "git+file:") in (project / "requirements.txt").read_text()
    assert json.loads(run(programs / "sparkeks", "plan", "--json", cwd=project))["idle_usd_per_month"] <= 200

    require_sandbox()
    files = {path: path.read_bytes() for path in project.rglob("*.yaml")}
    said = run(programs / "sparkeks", "sandbox", "demo", cwd=project)
    assert "Pi is roughly 3.14" in said and "\nNothing, of the " in said
    assert "Resources:" in said and len(said.splitlines()) < 130
    assert {path: path.read_bytes() for path in project.rglob("*.yaml")} == files
