"""Installs Python packages with uv."""

import sys
from pathlib import Path

from uv import find_uv_bin

from sparkeks.base.commands import call
from sparkeks.toolchain import indexes


def uv(*arguments: str | Path) -> None:
    """Run uv with the user's package indexes. It keeps no cache, which would lie outside ours."""
    settings = "\n".join(file.read_text(encoding="utf-8") for file in indexes.uv_files(Path.cwd()))
    call([find_uv_bin(), "--quiet", "--no-cache", *arguments], env=indexes.environment(settings))


def install(folder: Path, *arguments: str | Path, python: str | Path = sys.executable) -> None:
    """Install packages in a plain folder, for the PYTHONPATH of that Python."""
    uv("pip", "install", "--python", python, "--target", folder, *arguments)
