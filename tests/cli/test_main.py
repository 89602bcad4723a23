import importlib
import importlib.metadata
import subprocess
import sys

import pytest

from sparkeks.cli.main import COMMANDS
from sparkeks.model.project import load_stack


def test_help_lists_every_command_and_imports_no_sdk():
    command = [sys.executable, "-X", "importtime", "-m", "sparkeks", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not {name for name in imported if name.startswith(("pulumi", "boto", "lightkube"))}
    assert all(name in result.stdout for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_its_module(name):
    module = importlib.import_module(f"sparkeks.cli.{name}")
    assert callable(getattr(module, "app", None) or getattr(module, name))


@pytest.mark.parametrize("args", [["chekc"], ["init"], ["init", "--colour"]])
def test_wrong_usage_exits_with_2(cli, args):
    assert cli(*args).returncode == 2


def test_init_writes_a_valid_project_named_after_its_folder(cli, tmp_path):
    folder = tmp_path / "Data Platform"
    assert cli("init", folder).returncode == 0
    assert load_stack(folder, "prod").cluster_name == "data-platform-prod"
    assert (folder / "requirements.txt").read_text().splitlines()[-1].startswith("sparkeks @ file:")
    assert (folder / "schemas" / "pool.json").exists()


def test_init_overwrites_nothing(cli, tmp_path):
    (tmp_path / "requirements.txt").write_text("mine")
    result = cli("init", tmp_path)
    assert (result.returncode, "already has requirements.txt" in result.stderr) == (1, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("requirements.txt", "mine")]


def test_version(cli):
    assert cli("--version").stdout == f"sparkeks {importlib.metadata.version('sparkeks')}\n"


@pytest.mark.parametrize("command", [[], ["submit"], ["sandbox", "up"]])
def test_a_flag_without_a_value_shows_no_type(cli, command):
    text = cli(*command, "--help").stdout
    assert "--help" in text
    assert "<bool>" not in text


@pytest.mark.parametrize(("line", "offered"), [("sparkeks sub", ["submit"]), ("sparkeks check --ig", ["--ignore"])])
def test_the_shell_completes_commands_and_flags(cli, monkeypatch, line, offered):
    for name, value in {
        "_SPARKEKS_COMPLETE": "complete_bash",
        "COMP_WORDS": line,
        "COMP_CWORD": line.count(" "),
    }.items():
        monkeypatch.setenv(name, str(value))
    assert cli().stdout.split() == offered


def test_a_clone_works_without_symbolic_links_or_fcntl(root):
    """As on Windows."""
    assert [
        path for folder in ("sparkeks", "components") for path in (root / folder).rglob("*") if path.is_symlink()
    ] == []
    program = "import subprocess, sys; sys.modules['fcntl'] = None; "
    program += "import sparkeks.components.platform, sparkeks.sandbox.demo"
    subprocess.run([sys.executable, "-c", program], cwd=root, check=True)
