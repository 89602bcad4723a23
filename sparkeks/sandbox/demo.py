"""The product from end to end: plan, check a job, deploy, run the job, destroy, and show that nothing is left."""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sparkeks.base.cache import cache_folder
from sparkeks.base.commands import Command, call, last_lines
from sparkeks.base.findings import UserError
from sparkeks.model.project import load_stack
from sparkeks.model.stack import Stack
from sparkeks.sandbox import lifecycle, tools
from sparkeks.sandbox.instance import Instance

STACK = "dev"
JOB = "examples/pi.yaml"
SCRIPT = "examples/code/pi.py"
PULUMI_OPTIONS = ("--stack", STACK, "--yes", "--skip-preview", "--non-interactive", "--suppress-outputs")
_SPARKEKS = (sys.executable, "-m", "sparkeks")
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
    sparkeks = _own_command()
    if reason := lifecycle.obstacle():
        say(f"The sandbox cannot run pods here: {reason}.")
        _plan_and_check(steps, total=3)
        steps.run(f"3/3 sparkeks submit {JOB} --local", [*_SPARKEKS, "submit", JOB, "--local"], without_spark_log)
        say("\nTo try a job of your own, run these with your file in the place of pi.py:")
        print(f"    {sparkeks} check {SCRIPT}\n    {sparkeks} submit {SCRIPT} --local")
        return
    instance, line = Instance(f"demo-{os.getpid()}"), stack.runtime.line
    options = replace(options, runtimes=(line,), class_archives=False)
    with tools.installing(options.required_tools(), say):
        _plan_and_check(steps, total=6)
        say("")
    try:
        lifecycle.up(instance, options, say)
        steps.log.write_text(f"{lifecycle.parts(instance)}\n{steps.log.read_text('utf-8')}", "utf-8")
        _in_pods(instance, stack, steps)
    finally:
        lifecycle.down(instance)
    say("\nAWS was emulated. The log begins with a list of the parts that were real, and of those that stood in.")
    say("\nTo keep a sandbox and try a job of your own, run these as root, with your file in the place of pi.py:")
    up, submit = f"pulumi up --stack {STACK} --yes", f"sparkeks submit {SCRIPT}"
    for arguments in (f"up --spark {line}", f"run -- {up}", f"run -- {submit}", "down"):
        print(f"    {sparkeks} sandbox {arguments}")


def _own_command() -> str:
    """Return what starts sparkeks in the user's shell. After `make demo`, the virtual environment is not active."""
    script = Path(sysconfig.get_path("scripts"), "sparkeks")
    return shlex.quote(str(script.relative_to(Path.cwd()) if Path.cwd() in script.parent.parents else script))


def _plan_and_check(steps: _Steps, total: int) -> None:
    steps.run(f"1/{total} sparkeks plan", [*_SPARKEKS, "plan", "--stack", STACK], iter)
    steps.run(f"2/{total} sparkeks check {JOB}", [*_SPARKEKS, "check", JOB, "--stack", STACK], iter)


def pulumi_progress(lines: Iterable[str]) -> Iterator[str]:
    """Yield a count of the finished resources now and then, and the summary."""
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
    """Yield sparkeks's own lines and the job's result."""
    noise = r"\d\d/\d\d/\d\d |\{|WARNING|Using Spark's|Setting default log|To adjust logging|$"
    return (line for line in lines if not re.match(noise, line))


def _in_pods(instance: Instance, stack: Stack, steps: _Steps) -> None:
    def step(title: str, shown: Filter, *command: str) -> None:
        steps.run(title, instance.enter(command), shown, instance.environment())

    def inventory() -> set[str]:
        command = [str(instance.python), "-P", "-m", "sparkeks.sandbox.inventory", stack.region]
        return set(json.loads(call(instance.enter(command), env=instance.environment())))

    before = inventory()
    step("3/6 pulumi up", pulumi_progress, "pulumi", "up", *PULUMI_OPTIONS)
    step(f"4/6 sparkeks submit {JOB}", without_spark_log, "sparkeks", "submit", JOB, "--stack", STACK)
    made = inventory() - before
    step("5/6 pulumi destroy", pulumi_progress, "pulumi", "destroy", *PULUMI_OPTIONS)

    steps.say("\n6/6 What is left in the account")
    left = inventory() - before
    kept = {item for item in left if item.startswith("s3 ") and not stack.settings.storage.delete_on_destroy}
    if left - kept:
        raise UserError(f"the destroy left {', '.join(sorted(left - kept))}")
    but = f" but the bucket, which this stack keeps ({', '.join(kept)})" if kept else ""
    steps.say(f"Nothing{but}, of the {len(made)} things that it listed while the stack was up.")
