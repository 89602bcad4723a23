from sparkeks.model.runtime import LATEST_RUNTIME
from tests.java import formatter, junit


def test_the_sources_are_formatted():
    done = formatter.run("--dry-run")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", ""), "run `make format`"


def test_the_junit_tests_pass(tmp_path):
    junit.check(LATEST_RUNTIME.line, tmp_path)
