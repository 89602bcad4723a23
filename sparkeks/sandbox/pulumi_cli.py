"""`pulumi` in the sandbox. The real CLI sees private copies of the project and stack files, mounted over the user's.

So the stacks use the sandbox's charts, passphrase and Python, and the user's files stay as they were. `sparkeks` in
the sandbox sees the same copies, and with them what `pulumi config set` wrote.
"""

import hashlib
import io
import os
import subprocess
import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from sparkeks.base.findings import UserError
from sparkeks.model.project import PROJECT_FILE, find_project, project_name, selected_stack
from sparkeks.sandbox.instance import Instance
from sparkeks.sandbox.stacks import runtimes_of, stack_files

# What Pulumi derives from the sandbox's passphrase, which is no secret. Every copy of a project then reads one state.
SALT = "v1:q+8Cf37RHHc=:v1:2CLhLBMbo336Iw+l:/xmxSmMV1XoP5+3nJ9FWDh1HqX1Ovw=="
# Mounts each pair of arguments up to "--", then runs the rest.
MOUNT_AND_RUN = 'while [ "$1" != -- ]; do mount --bind "$1" "$2" || exit; shift 2; done; shift; exec "$@"'


def adapt_stack(stack: Any, instance: Instance) -> None:
    for key in ("secretsprovider", "encryptedkey"):
        stack.pop(key, None)
    stack.setdefault("config", {}).setdefault("sparkeks:charts", {})["mirror"] = str(instance.folder / "charts")
    stack["encryptionsalt"] = SALT


def adapt_project(project: Any, instance: Instance) -> None:
    project.pop("backend", None)
    project["runtime"] = {"name": "python", "options": {"virtualenv": str(instance.folder / "venv")}}


def _copy_of(source: Path, instance: Instance) -> Path:
    return instance.folder / "copies" / hashlib.sha256(bytes(source) + source.read_bytes()).hexdigest()


def private_copy(source: Path, adapt: Callable[[Any, Instance], None], instance: Instance) -> Path:
    """Return the copy of a file. It keeps what `pulumi config set` writes to it, until the user's file changes."""
    content, copy = source.read_bytes(), _copy_of(source, instance)
    if not copy.exists():
        yaml, text = YAML(), io.StringIO()
        yaml.preserve_quotes, yaml.width = True, sys.maxsize
        try:
            document = yaml.load(content)
            adapt(document, instance)
        except (YAMLError, AttributeError, TypeError):
            # Pulumi or the blueprint will say what is wrong with it.
            return source
        yaml.dump(document, text)
        scratch = copy.with_suffix(f".{os.getpid()}")
        scratch.write_text(text.getvalue())
        scratch.replace(copy)
    return copy


def _flag(arguments: list[str], *names: str) -> str | None:
    words = [part for argument in arguments for part in argument.split("=", 1)]
    return next((value for flag, value in pairwise(words) if flag in names), None)


def _prepare(instance: Instance, project: Path, stacks: list[str], pulumi: list[str]) -> None:
    """Create a stack for each stack file, and select `dev` in a project that is new here."""
    states = instance.folder / "state/.pulumi/stacks" / project_name(project)
    steps = [["init", name, "--no-select"] for name in stacks if not (states / f"{name}.json").exists()]
    seen = instance.folder / "copies" / hashlib.sha256(bytes(project)).hexdigest()
    if not seen.exists():
        steps.append(["select", selected_stack(project)])
    for step in steps:
        subprocess.run([*pulumi, "stack", *step], cwd=project, stdin=subprocess.DEVNULL, capture_output=True)
    seen.touch()


def _mounted(command: list[str], copies: dict[Path, Path]) -> list[str]:
    """Return the command line that runs `command` with each copy in the place of its file."""
    mounts = [str(path) for file, copy in copies.items() for path in (copy, file)]
    return ["unshare", "--mount", "sh", "-c", MOUNT_AND_RUN, "sh", *mounts, "--", *command]


def pulumi_command(instance: Instance, arguments: list[str]) -> list[str]:
    pulumi = [str(instance.tool("conda") / "bin/pulumi")]
    if project := find_project(Path(_flag(arguments, "-C", "--cwd") or ".")):
        wanted = runtimes_of(project, _flag(arguments, "-s", "--stack")) if arguments[:1] == ["up"] else []
        if problem := instance.missing_runtimes(wanted):
            print(f"warning: some of the stack's pods cannot run, because {problem}", file=sys.stderr)
        stacks = stack_files(project)
        files = {project / PROJECT_FILE: adapt_project, **dict.fromkeys(stacks.values(), adapt_stack)}
        pulumi = _mounted(pulumi, {file: private_copy(file, adapt, instance) for file, adapt in files.items()})
        # These come before `pulumi stack init`, which would then find its stack there already.
        if arguments[:2] != ["stack", "init"] and arguments[:1] not in (["login"], ["version"], ["whoami"]):
            _prepare(instance, project, list(stacks), pulumi)
    return [*pulumi, *arguments]


def sparkeks_command(instance: Instance, command: list[str]) -> list[str]:
    project = find_project()
    try:
        copies = {file: _copy_of(file, instance) for file in (stack_files(project).values() if project else ())}
    except UserError:
        return command  # It will say what is wrong with the project's file.
    return _mounted(command, {file: copy for file, copy in copies.items() if copy.exists()})


if __name__ == "__main__":
    wrap = {"pulumi": pulumi_command, "sparkeks": sparkeks_command}[sys.argv[1]]
    try:
        line = wrap(Instance.current(), sys.argv[2:])
    except UserError as error:
        sys.exit(str(error))
    os.execvp(line[0], line)
