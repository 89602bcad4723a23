"""What a project's stack files ask of the sandbox."""

from pathlib import Path

from sparkeks.base.findings import UserError
from sparkeks.model.project import load_stack, stack_file


def stack_files(project: Path) -> dict[str, Path]:
    """Return each stack's file by the stack's name."""
    pattern = stack_file(project, "*")
    return {file.stem.removeprefix("Pulumi."): file for file in sorted(pattern.parent.glob(pattern.name))}


def runtimes_of(project: Path, stack: str | None) -> list[str]:
    """Return the lines of Spark in a stack file. A wrong file has none, and `pulumi up` will say what is wrong."""
    try:
        return [runtime.line for runtime in load_stack(project, stack).runtimes]
    except UserError:
        return []
