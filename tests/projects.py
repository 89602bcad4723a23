"""Copies of the shipped project, for tests to edit and deploy."""

import shutil

from sparkeks.base.shipped import shipped


def copy_project(folder):
    for name in ("stacks", "nodepools", "examples"):
        shutil.copytree(shipped(name), folder / name, dirs_exist_ok=True)
    for name in ("Pulumi.yaml", "__main__.py", "requirements.txt"):
        shutil.copy(shipped(name), folder)
    return folder


def deployed_platform(stack, offerings, bucket="bucket", repository="registry/spark"):
    """Return the stack's `platform` output, as if it had pushed its images to that repository."""
    built = {key: f"{repository}:{key.line}-{key.target}" for key in stack.built_images}
    return stack.platform(bucket, built, offerings)
