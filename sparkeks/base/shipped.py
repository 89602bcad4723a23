"""Finds the project that sparkeks ships."""

from pathlib import Path


def shipped(name: str = "") -> Path:
    """Return the shipped project, or a part of it such as `examples`, in a wheel or a checkout."""
    package = Path(__file__).resolve().parents[1]
    return (package / "shipped" if (package / "shipped").is_dir() else package.parent) / name
