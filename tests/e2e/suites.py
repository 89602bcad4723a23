"""Runs end-to-end suites in one pytest process. `make e2e` and `make e2e-full` call it.

A suite is a folder with tests below this one, and the docstring of its `__init__.py` describes it. Suites with a
common parent folder share the deployment of that folder's `conftest.py`.
"""

import argparse
import ast
import hashlib
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CACHE_KEY = "e2e/passed"
EARLIER, BEFORE_A_CHANGE, NOT_RUN = "passed earlier", "passed on older code", "not run"


def find_suites(root):
    """Return the description of each suite by its name."""
    folders = sorted({file.parent for file in root.rglob("test_*.py")})
    return {
        folder.relative_to(root).as_posix(): ast.get_docstring(ast.parse((folder / "__init__.py").read_text()))
        for folder in folders
    }


def fingerprint(checkout):
    """Return a digest of the checkout's files. A run's own log may be among them, so logs are left out."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--exclude=*.log"]
    digest = hashlib.sha256()
    for name in sorted(subprocess.check_output(command, cwd=checkout, text=True).split("\0")):
        if (checkout / name).is_file():
            digest.update(name.encode() + hashlib.sha256((checkout / name).read_bytes()).digest())
    return digest.hexdigest()


class Progress:
    """A pytest plugin that remembers which tests passed on which code, and reports on each suite as it ends."""

    def __init__(self, root, resume, after_fix):
        self.root, self.resume, self.after_fix = root, resume, after_fix
        self.outcomes, self.seconds = defaultdict(dict), Counter()

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config, items):
        self.config, self.code = config, fingerprint(config.rootpath)
        self.passed = config.cache.get(CACHE_KEY, {})
        self.suite_of = {item.nodeid: item.path.parent.relative_to(self.root).as_posix() for item in items}
        outcomes = {test: self.earlier_outcome(test) for test in self.suite_of}
        for test, outcome in outcomes.items():
            self.outcomes[self.suite_of[test]][test] = outcome
        config.hook.pytest_deselected(items=[item for item in items if outcomes[item.nodeid] != NOT_RUN])
        items[:] = [item for item in items if outcomes[item.nodeid] == NOT_RUN]

    def earlier_outcome(self, test):
        if not self.resume or test not in self.passed:
            return NOT_RUN
        if self.passed[test] == self.code:
            return EARLIER
        return BEFORE_A_CHANGE if self.after_fix else NOT_RUN

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report):
        test, suite = report.nodeid, self.suite_of[report.nodeid]
        self.seconds[suite] += report.duration
        if report.when == "setup":
            self.outcome = None
        if report.failed:
            # pytest would show the cause only after the last suite.
            self.say(report.longreprtext[-4000:])
        if not report.passed or report.when == "call":
            self.outcome = report.outcome
        # A teardown has checks of its own, so a test has not passed before that has ended.
        if report.when != "teardown":
            return
        self.outcomes[suite][test] = self.outcome or NOT_RUN
        if self.outcome == "passed":
            self.passed[test] = self.code
        elif self.outcome == "failed":
            self.passed.pop(test, None)
        self.config.cache.set(CACHE_KEY, self.passed)
        if NOT_RUN not in self.outcomes[suite].values():
            self.say(f"Suite {self.row(suite)}")

    def say(self, text):
        self.config.get_terminal_writer().write(f"\n{text}\n", flush=True)

    def row(self, suite):
        counts = Counter(self.outcomes[suite].values())
        # The first of these that any of its tests has is the suite's result.
        results = {"failed": "FAILED", NOT_RUN: "unfinished", BEFORE_A_CHANGE: "older code", "passed": "passed"}
        results |= {EARLIER: "passed", "skipped": "skipped"}
        result = next(result for outcome, result in results.items() if counts[outcome])
        tests = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
        return f"{suite:<20}{result:<12}{self.seconds[suite] / 60:>5.1f} min  {tests}"


def main(arguments, root=HERE):
    parser = argparse.ArgumentParser(
        description="Run end-to-end suites. Other options go to pytest.", allow_abbrev=False
    )
    parser.add_argument("--suites", nargs="*", help="the suites to run; the default is all of them")
    parser.add_argument("--resume", action="store_true", help="leave out the tests that passed on this code")
    parser.add_argument("--after-fix", action="store_true", help="also leave out those that passed on older code")
    options, for_pytest = parser.parse_known_args(arguments)
    suites = find_suites(root)
    names = list(suites) if options.suites is None else options.suites
    if not names or not set(names) <= set(suites):
        for name in names:
            if name not in suites:
                print(f"There is no suite {name}.")
        print("The suites are:", *(f"  {name:<20}{text}" for name, text in suites.items()), sep="\n")
        return pytest.ExitCode.USAGE_ERROR
    # Suites that share a deployment must run in a row.
    parents = [name.partition("/")[0] for name in names]
    names = sorted(names, key=lambda name: parents.index(name.partition("/")[0]))
    progress = Progress(root, options.resume, options.after_fix)
    status = pytest.main([*(str(root / name) for name in names), "-v", "-ra", *for_pytest], plugins=[progress])
    print("", *map(progress.row, progress.outcomes), sep="\n")
    if any(BEFORE_A_CHANGE in tests.values() for tests in progress.outcomes.values()):
        print("Some tests passed on older code and did not run again. Leave out AFTER_FIX=1 to run them.")
    if status == pytest.ExitCode.NO_TESTS_COLLECTED and progress.outcomes:
        return pytest.ExitCode.OK
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
