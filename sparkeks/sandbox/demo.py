"""The main job from end to end: deploy, run Pi, destroy, and show that nothing is left."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sparkeks.base.cache import cache_folder
from sparkeks.base.findings import UserError
from sparkeks.model.project import load_stack
from sparkeks.model.stack import Stack
from sparkeks.sandbox import lifecycle, tools
from sparkeks.sandbox.instance import Instance
from sparkeks.sandbox.process import Command, call, last_lines

STACK = "dev"
JOB = "examples/pi.yaml"
PULUMI_OPTIONS = ("--stack", STACK, "--yes", "--skip-preview", "--non-interactive", "--suppress-outputs")
_PROGRESS_S = 20

Say = Callable[[str], None]
# Picks what to show from a command's lines.
Filter = Callable[[Iterable[str]], Iterable[str]]


@dataclass(frozen=True)
class _Steps:
    project: Path
    log: Path
    say: Say

    def run(self, title: str, command: Command, shown: Filter, env: dict[str, str] | None = None) -> None:
        self.say(f"\n{title}")
        merged = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with (
            self.log.open("a", buffering=1, encoding="utf-8") as log,
            subprocess.Popen(command, cwd=self.project, env=env, encoding="utf-8", errors="replace", **merged) as child,  # type: ignore[call-overload]
        ):
            print(f"\n== {title}", file=log)

            def lines() -> Iterator[str]:
                for line in child.stdout:
                    log.write(line)
                    yield line.rstrip()

            for line in shown(lines()):
                print(f"    {line}", flush=True)
        if child.returncode:
            message = f"step {title} failed with status {child.returncode}:\n{last_lines(self.log.read_text('utf-8'))}"
            raise UserError(message, f"the whole log is {self.log}")


def run(project: Path, options: lifecycle.Options, say: Say) -> None:
    stack = load_stack(project, STACK)
    if not (project / JOB).is_file():
        raise UserError(f"the demo runs {JOB}, which this project lacks", "run it in a project from `sparkeks init`")
    steps = _Steps(project, cache_folder() / "demo.log", say)
    steps.log.parent.mkdir(parents=True, exist_ok=True)
    steps.log.write_text("")
    say(f"The full output goes to {steps.log}")
    if reason := lifecycle.obstacle(options):
        say(f"The sandbox cannot run pods here: {reason}.")
        _without_pods(steps)
        return
    instance = Instance(f"demo-{os.getpid()}")
    try:
        lifecycle.up(instance, options, say)
        steps.log.write_text(lifecycle.parts(instance), "utf-8")
        _in_pods(instance, stack, steps)
        say("\nAWS was emulated. The log begins with a list of the parts that were real, and of those that stood in.")
    finally:
        lifecycle.down(instance)


def pulumi_progress(lines: Iterable[str]) -> Iterator[str]:
    """A count of the finished resources now and then, and the summary."""
    done, said, in_summary = 0, time.monotonic(), False
    for line in lines:
        in_summary = in_summary or line.startswith("Resources:")
        if in_summary and line.startswith(("Resources:", "Duration:", " ")):
            yield line
        elif finished := re.search(r" (created|deleted) \([\d.]+s\)", line):
            done += 1
            if time.monotonic() - said > _PROGRESS_S:
                said = time.monotonic()
                yield f"{done} resources {finished[1]} so far"


def without_spark_log(lines: Iterable[str]) -> Iterator[str]:
    """sparkeks's own lines and the job's result."""
    noise = r"\d\d/\d\d/\d\d |\{|WARNING|Using Spark's|Setting default log|To adjust logging|$"
    return (line for line in lines if not re.match(noise, line))


def _in_pods(instance: Instance, stack: Stack, steps: _Steps) -> None:
    def step(title: str, shown: Filter, *command: str) -> None:
        steps.run(title, instance.enter(command), shown, instance.environment())

    def inventory() -> set[str]:
        command = [str(instance.python), "-P", "-m", "sparkeks.sandbox.inventory", stack.region]
        return set(json.loads(call(instance.enter(command), env=instance.environment())))

    before = inventory()
    step("1/4 pulumi up", pulumi_progress, "pulumi", "up", *PULUMI_OPTIONS)
    step(f"2/4 sparkeks submit {JOB}", without_spark_log, "sparkeks", "submit", JOB, "--stack", STACK)
    made = inventory() - before
    step("3/4 pulumi destroy", pulumi_progress, "pulumi", "destroy", *PULUMI_OPTIONS)

    steps.say("\n4/4 What is left in the account")
    left = inventory() - before
    kept = {item for item in left if item.startswith("s3 ") and not stack.settings.storage.delete_on_destroy}
    if left - kept:
        raise UserError(f"the destroy left {', '.join(sorted(left - kept))}")
    but = f" but the bucket, which this stack keeps ({', '.join(kept)})" if kept else ""
    steps.say(f"Nothing{but}, of the {len(made)} things that it listed while the stack was up.")


def _without_pods(steps: _Steps) -> None:
    sparkeks = [sys.executable, "-m", "sparkeks"]
    steps.run("1/2 sparkeks plan", [*sparkeks, "plan", "--stack", STACK], iter)
    env = dict(os.environ)
    if not importlib.util.find_spec("pyspark"):
        spark = tools.pyspark()
        spark.install(steps.say)
        env["PYTHONPATH"] = sysconfig.get_path("purelib", "venv", {"base": spark.folder})
    steps.run(f"2/2 sparkeks submit {JOB} --local", [*sparkeks, "submit", JOB, "--local"], without_spark_log, env)
