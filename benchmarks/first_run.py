"""What `make demo` costs in a fresh clone with empty caches. Run it as root on x86-64 Linux.

    python benchmarks/first_run.py [--commit HEAD] [--against 8f106e2] [--keep FOLDER] [--cache FOLDER]

The commit runs with no Java, Maven, Go or micromamba on PATH. The one that it is compared with may use this machine's.
"""

import argparse
import ctypes
import os
import shutil
import struct
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
TOOLCHAINS = {"java", "javac", "jar", "keytool", "mvn", "go", "micromamba"}
# They say where the registries are, and hold nothing that was fetched.
SETTINGS = (".condarc", ".config/go/env", ".config/pip", ".config/rattler", ".config/uv", ".m2/settings.xml", ".pip")
# They point at caches, or at programs that are already installed.
DROPPED = ("CONDA_", "GOCACHE", "GOMODCACHE", "GOPATH", "GOROOT", "JAVA_HOME", "MAMBA_", "PIP_CACHE_DIR", "PYTHON")
DROPPED += ("SPARKEKS_", "UV_CACHE_DIR", "VIRTUAL_ENV", "XDG_")
MILESTONES = {"Idle cost: $": "the plan", " 0 errors": "the checked job", "Pi is roughly": "Pi"}


def cpu_counter():
    """Open a perf counter of the CPU time of this process and its descendants.

    getrusage would miss the sandbox's daemons, which the kernel ends with their PID namespace and nobody waits for.
    """
    perf_event_open, software, size, task_clock, inherit = 298, 1, 64, 1, 2
    attributes = ctypes.create_string_buffer(struct.pack("IIQQQQQ", software, size, task_clock, 0, 0, 0, inherit), size)
    counter = ctypes.CDLL(None, use_errno=True).syscall(perf_event_open, attributes, 0, -1, -1, 0)
    if counter < 0:
        raise OSError(ctypes.get_errno(), "perf_event_open")
    return counter


def cpu_seconds(counter):
    return struct.unpack("Q", os.read(counter, 8))[0] / 1e9


def path_without_toolchains(folder):
    folder.mkdir()
    for place in filter(Path.is_dir, map(Path, os.get_exec_path())):
        for program in place.iterdir():
            if program.name not in TOOLCHAINS and not (folder / program.name).is_symlink():
                (folder / program.name).symlink_to(program)
    return str(folder)


def environment(home):
    home.mkdir()
    for name in SETTINGS:
        if (source := Path.home() / name).exists():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, home / name)
    kept = {name: value for name, value in os.environ.items() if not name.startswith(DROPPED)}
    # Maven takes the home folder from /etc/passwd, and not from HOME. Its script reads this file.
    (home / ".mavenrc").write_text('MAVEN_OPTS="$MAVEN_OPTS -Duser.home=$HOME"\n')
    return kept | {"HOME": str(home)}


def first_run(commit, folder, own_toolchains, cache=None):
    """Show the demo's output with the time of each line, and return its CPU seconds."""
    clone = folder / "sparkeks"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, clone], check=True)
    resolved = subprocess.check_output(["git", "-C", ROOT, "rev-parse", commit], text=True).strip()
    subprocess.run(["git", "-C", clone, "checkout", "--quiet", "--detach", resolved], check=True)
    env = environment(folder / "home")
    if own_toolchains:
        env["PATH"] = path_without_toolchains(folder / "bin")
    if cache:
        cache.mkdir(parents=True)
        env["SPARKEKS_CACHE"] = str(cache.resolve())
    command = ["make", "demo", f"PYTHON={Path(sys.executable).resolve()}"]
    counter, started, shown = cpu_counter(), time.monotonic(), {}
    with subprocess.Popen(
        command, cwd=clone, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as demo:
        for line in demo.stdout:
            seconds = time.monotonic() - started
            print(f"{seconds:5.0f} s {cpu_seconds(counter):5.0f} CPU s | {line}", end="", flush=True)
            shown = {what: seconds for text, what in MILESTONES.items() if text in line} | shown
    if demo.returncode:
        sys.exit(f"`make demo` failed at {commit}")
    cpu = cpu_seconds(counter)
    print(f"\n{commit}: {cpu / 60:.1f} minutes of CPU time in {(time.monotonic() - started) / 60:.1f} minutes")
    for what in MILESTONES.values():
        print(f"  {what}: shown after {shown[what]:.0f} s" if what in shown else f"  {what}: not shown")
    return cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--commit", default="HEAD")
    parser.add_argument("--against", metavar="COMMIT", help="also run this commit, and print the ratio of CPU times")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the clones and their home folders")
    parser.add_argument("--cache", type=Path, help="a new folder in which to leave the commit's SPARKEKS_CACHE")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        # Pods do not run as root, and read the cache in this folder.
        Path(scratch).chmod(0o755)
        new = first_run(options.commit, folder / "new", own_toolchains=True, cache=options.cache)
        if options.against:
            old = first_run(options.against, folder / "old", own_toolchains=False)
            print(f"\nCPU time of {options.commit} over {options.against}: {new / old:.2f}")


if __name__ == "__main__":
    main()
