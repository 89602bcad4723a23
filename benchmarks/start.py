"""From `submit` to the first finished task on warm nodes, against the first release. Needs what the sandbox needs.

    python -m benchmarks.start [--rounds 5]

Each side deploys `dev` with its own code, in a sandbox of its own. They take turns, after a first round that starts the
nodes. The first release's sandbox needs Java, Maven, Go and micromamba on PATH.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sparkeks.sandbox.demo import PULUMI_OPTIONS

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "a0715fa"
JOB = Path(__file__).resolve().with_name("first_task.py")
SMALL = ("--executors", "1", "--cores", "1", "--memory", "1g")
# The job runs on 4.1. The operator submits it with 4.0, as the real one and that of the release's sandbox do.
SPARKS = ("--spark", "4.1", "--spark", "4.0")
POINTS = ("driver created", "driver Running", "script", "executor created", "executor Running", "session", "first task")
_POD = r'jsonpath={.metadata.labels.spark-role} {.status.phase}{"\n"}'


@dataclass(frozen=True)
class Side:
    name: str
    tree: Path
    up_flags: tuple[str, ...] = ()

    def sandbox(self, action: str, *arguments: str | Path) -> list[str | Path]:
        program = ["env", "-C", str(self.tree), f"PYTHONPATH={self.tree}", sys.executable, "-m", "sparkeks"]
        return [*program, "sandbox", action, "--name", f"{self.name}-{os.getpid()}", *arguments]

    def inside(self, *command: str | Path) -> str:
        return subprocess.check_output(self.sandbox("run", "--", *command), text=True, stderr=subprocess.STDOUT)


@contextmanager
def deployed(side: Side) -> Iterator[Side]:
    try:
        subprocess.run(side.sandbox("up", *side.up_flags), check=True, stdout=sys.stderr)
        side.inside("pulumi", "up", *PULUMI_OPTIONS)
        yield side
    finally:
        subprocess.run(side.sandbox("down"), check=True, stdout=sys.stderr)


def one_job(side: Side) -> dict[str, float]:
    """The seconds from the command's start to each point."""
    reached: dict[str, float] = {}
    watch = side.sandbox("run", "--", "kubectl", "get", "pods", "-n", "spark-team-a", "--watch-only", "-o", _POD)
    with ThreadPoolExecutor(1) as thread, subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as pods:

        def note() -> None:
            for role, _, phase in (line.strip().partition(" ") for line in pods.stdout or ()):
                for point in (f"{role} created", f"{role} {phase}"):
                    reached.setdefault(point, time.time())

        thread.submit(note)
        try:
            submit = ("sparkeks", "submit", JOB, "--name", "start", *SMALL, "-s", "dev")
            log = side.inside("sh", "-c", 'sleep 3; date +%s.%N; exec "$@"', "sh", *submit)
        finally:
            pods.terminate()
    side.inside("sparkeks", "cancel", "start", "--remove", "-s", "dev")
    reached |= json.loads(re.findall(r"^REACHED (.*)", log, re.MULTILINE)[0])
    return {point: reached[point] - float(log.split()[0]) for point in POINTS}


def medians(jobs: Sequence[dict[str, float]]) -> dict[str, float]:
    return {point: statistics.median(job[point] for job in jobs) for point in POINTS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        released = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", scratch], input=released, check=True)
        with deployed(Side("release", Path(scratch))) as release, deployed(Side("now", ROOT, SPARKS)) as current:
            _, *turns = ((one_job(release), one_job(current)) for _ in range(1 + rounds))
    before, now = map(medians, zip(*turns, strict=True))
    print(f"{'Seconds to':18}{'release':>8}{'now':>8}")
    for point in POINTS:
        print(f"{point:18}{before[point]:8.1f}{now[point]:8.1f}")
    print(f"{now['first task'] / before['first task']:.2f} of the release's time")


if __name__ == "__main__":
    main()
