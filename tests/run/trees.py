"""Makes folders of files, and git repositories of them."""

import subprocess


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def commit(folder, *forced):
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-b", "main"], ["add", "."], ["add", "-f", "--", *forced], ["commit", "-m", "Change"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
