"""Copies of the shipped project, for tests to edit and deploy."""

import shutil

from sparkeks.base.shipped import shipped


def copy_project(folder):
    for name in ("stacks", "nodepools", "examples"):
        shutil.copytree(shipped(name), folder / name, dirs_exist_ok=True)
    for name in ("Pulumi.yaml", "__main__.py", "requirements.txt"):
        shutil.copy(shipped(name), folder)
    return folder
