"""Runs google-java-format over all Java sources. `python -m tests.java.formatter` rewrites them."""

import os
import subprocess
from functools import partial
from pathlib import Path

from sparkeks.image import maven
from sparkeks.model import image
from sparkeks.model.runtime import Jar
from sparkeks.toolchain import java
from sparkeks.toolchain.tool import Tool

# The last release that runs on Java 17.
FORMATTER = Jar("com.google.googlejavaformat", "google-java-format", "1.28.0", "all-deps")


def fetched(jar):
    tool = Tool(jar.artifact, jar.artifact, str(jar), partial(maven.fetch, [jar]))
    tool.install(print)
    return tool.folder / jar.file_name("amd64")


def run(*options):
    sources = [*image.JAVA_SOURCE.rglob("*.java"), *Path(__file__).parent.rglob("*.java")]
    command = ["java", "-jar", fetched(FORMATTER), *options, *sources]
    return subprocess.run(command, env=os.environ | java.variables(), capture_output=True, text=True)


if __name__ == "__main__":
    done = run("--replace")
    print(done.stderr, end="")
    raise SystemExit(done.returncode)
