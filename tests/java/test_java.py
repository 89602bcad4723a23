"""The Java sources: their format, and the JUnit tests beside this file. They need a JDK and Maven."""

import os
import subprocess
from pathlib import Path

import pytest

from sparkeks.model.runtime import RUNTIMES, Jar
from tests.e2e.catalog import sides
from tests.java import formatter

pytestmark = pytest.mark.e2e
JUNIT = Jar("org.junit.platform", "junit-platform-console-standalone", "1.14.5")


def test_the_sources_are_formatted():
    done = formatter.run("--dry-run")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", ""), "run `make format`"


@pytest.mark.parametrize("line", RUNTIMES)
def test_the_junit_tests_pass(line, tmp_path):
    folders = [sides.home(line) / "jars", *sides.class_path(line, ())]
    class_path = os.pathsep.join(map(str, [formatter.fetched(JUNIT), tmp_path, *(each / "*" for each in folders)]))
    sources = Path(__file__).parent.rglob("*.java")
    subprocess.run(["javac", "-proc:none", "-cp", class_path, "-d", tmp_path, *sources], check=True)
    launcher = ["org.junit.platform.console.ConsoleLauncher", "execute", "--fail-if-no-tests", "--disable-ansi-colors"]
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", class_path, *launcher, "--scan-classpath", tmp_path]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:]
