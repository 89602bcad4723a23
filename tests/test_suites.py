"""The runner of the end-to-end suites, on small suites that stand in for the real ones."""

import os
import re
import subprocess
import sys

import pytest

from tests.e2e import suites
from tests.run.trees import write

CONFTEST = """
import os
import pytest

@pytest.fixture(scope="package", autouse=True)
def deployed():
    print("DEPLOYED")
    yield
    assert os.environ["TROUBLE"] != "teardown"
"""
LAST = """
import os

def test_last():
    if os.environ["TROUBLE"] == "interrupt":
        raise KeyboardInterrupt
    assert os.environ["TROUBLE"] != "failure"
"""
MAIN = "import sys, pathlib; from tests.e2e import suites; sys.exit(suites.main(sys.argv[1:], pathlib.Path.cwd()))"


@pytest.fixture
def run(root, tmp_path):
    files = {"pytest.ini": "", ".gitignore": "__pycache__", "stack/__init__.py": "", "stack/conftest.py": CONFTEST}
    for name in ("alone", "stack/a", "stack/b"):
        files |= {f"{name}/__init__.py": f'"""About {name}."""', f"{name}/test_it.py": "def test_first(): pass\n"}
    files["stack/b/test_it.py"] += LAST
    write(tmp_path, files)
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)

    def run(*arguments, trouble=""):
        env = os.environ | {"PYTHONPATH": str(root), "TROUBLE": trouble, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-c", MAIN, "-s", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        rows = re.findall(r"^(\S+) +(\w[\w ]*?) +[\d.]+ min  (.*)", done.stdout, re.MULTILINE)
        done.table = {suite: (result, tests) for suite, result, tests in rows if suite != "Suite"}
        return done

    return run


@pytest.mark.parametrize("names", [(), ("alone", "absent")])
def test_a_missing_or_unknown_name_lists_the_suites(run, names):
    done = run("--suites", *names)
    assert done.returncode and not done.table
    assert re.findall(r"^  (\S+) +About \1\.$", done.stdout, re.MULTILINE) == ["alone", "stack/a", "stack/b"]


def test_suites_of_one_stack_share_its_deployment_and_each_reports_as_it_ends(run):
    done = run("--suites", "stack/b", "alone", "stack/a")
    assert (done.returncode, done.stdout.count("DEPLOYED")) == (0, 1)
    assert re.findall(r"^Suite (\S+) +passed", done.stdout, re.MULTILINE) == ["stack/b", "stack/a", "alone"]


@pytest.mark.parametrize(
    ("trouble", "result"), [("failure", "FAILED"), ("teardown", "FAILED"), ("interrupt", "unfinished")]
)
def test_a_run_resumes_with_the_test_that_did_not_pass(run, trouble, result):
    first = run("--resume", trouble=trouble)
    assert first.returncode and first.table["stack/b"][0] == result
    second = run("--resume")
    assert second.returncode == 0
    assert second.table["alone"] == ("passed", "1 passed earlier")
    assert second.table["stack/b"] == ("passed", "1 passed earlier, 1 passed")


def test_a_pass_on_other_code_counts_only_after_a_fix_and_is_labelled(run, tmp_path):
    run()
    (tmp_path / "fix.py").touch()
    carried_on = run("--resume", "--after-fix")
    assert (carried_on.returncode, carried_on.table["alone"]) == (0, ("older code", "1 passed on older code"))
    assert run("--resume").table["alone"] == ("passed", "1 passed")
    assert run().table["alone"] == ("passed", "1 passed")


def test_each_real_test_is_in_one_suite_that_has_a_description():
    found = suites.find_suites(suites.HERE)
    assert "cycle" in found and all(found.values())
    assert [name for name in found if name == "." or name.rpartition("/")[0] in found] == []


def test_the_real_suites_can_be_collected_and_have_their_fixtures(root):
    command = [sys.executable, "-m", "pytest", "--setup-plan", "-q", "-p", "no:cacheprovider", suites.HERE]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_missing_sandbox_or_release_fails_only_under_ci(monkeypatch, ci, outcome):
    from tests.e2e import releases, sandboxes

    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr(sandboxes.lifecycle, "obstacle", lambda: "it needs root")
    # A skip that escaped would hide the failure of this test.
    either = (pytest.skip.Exception, pytest.fail.Exception)
    with pytest.raises(either, match="no sandbox") as no_sandbox:
        sandboxes.require_sandbox()
    with pytest.raises(either, match="released commit") as no_release, releases.deployed_by("0" * 40, "old", "4.1"):
        pass
    assert (no_sandbox.type, no_release.type) == (outcome, outcome)
