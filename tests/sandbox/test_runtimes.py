"""A sandbox installs only the Spark that it is asked for, and says how to get another."""

import threading

import pytest
from typer.testing import CliRunner

from sparkeks.base.findings import UserError
from sparkeks.cli.sandbox import app
from sparkeks.sandbox import lifecycle, tools
from sparkeks.sandbox.cluster import admission
from sparkeks.sandbox.cluster.images import Flavour
from sparkeks.sandbox.instance import Instance
from sparkeks.toolchain.tool import Tool

ECR = "123456789012.dkr.ecr.us-west-2.amazonaws.com/sparkeks-dev"


@pytest.fixture(autouse=True)
def _cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SPARKEKS_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def up(project, monkeypatch):
    """Run `sandbox up` without starting anything, and return the Sparks that it would install."""
    started = []
    monkeypatch.chdir(project)
    monkeypatch.setattr(lifecycle, "up", lambda instance, options, say: started.extend(options.required_tools()))
    monkeypatch.setattr(lifecycle, "parts", lambda instance: "")

    def run(*flags):
        assert CliRunner().invoke(app, ["up", *flags]).exit_code == 0
        return {tool.name.removeprefix("jars-") for tool in started if tool.name.startswith("jars-")}

    return run


def test_up_installs_the_runtimes_of_the_projects_stacks(up):
    assert up() == {"4.1", "3.5"}


def test_a_wrong_stack_file_does_not_keep_the_sandbox_from_starting(up, project):
    (project / "stacks/Pulumi.prod.yaml").write_text("config: [")
    assert up() == {"4.1"}


def test_the_flag_replaces_the_stacks_runtimes(up):
    assert up("--spark", "4.0.4") == {"4.0"}


def test_an_unknown_spark_is_wrong_usage():
    assert CliRunner().invoke(app, ["up", "--spark", "2.4"]).exit_code == 2


def test_a_missing_runtime_comes_with_the_command_that_adds_it():
    instance = Instance("mine")
    (instance.folder / "tools/spark-4.1").mkdir(parents=True)
    assert instance.missing_runtimes(["4.1"]) is None
    assert "`sparkeks sandbox up --name mine --spark 4.1 --spark 3.5`" in instance.missing_runtimes(["3.5", "4.1"])


@pytest.mark.parametrize(
    ("image", "lines"),
    [(f"{ECR}:3.5.7-cpu-0a1b", {"3.5"}), ("spark:4.0.4", {"4.0"}), ("grafana/loki:3.5.1", set()), (f"{ECR}:v2", set())],
)
def test_only_spark_images_need_a_runtime(image, lines):
    assert admission.spark_lines({"spec": {"containers": [{"image": image}]}}) == lines


@pytest.mark.parametrize(("installed", "line"), [(["4.1", "4.0"], "4.0"), (["4.1", "3.5"], "4.1")])
def test_the_operator_has_its_own_images_spark_where_that_is_installed(installed, line):
    assert Flavour.of("operator", "2.5.2", installed).spark_line == line


def test_tools_install_while_the_block_runs_and_are_announced_after_it():
    begun, said = threading.Event(), []

    def build(folder):
        folder.mkdir()
        begun.set()

    tool = Tool("a", "a tool", "1", build)
    with tools.installing([tool], said.append):
        assert begun.wait(60)
        assert said == []
    assert tool.installed()
    assert len(said) == 1


def test_a_failed_installation_is_raised():
    def build(folder):
        raise UserError("no network")

    with pytest.raises(UserError, match="no network"):
        tools.install([Tool("a", "a tool", "1", build)], print)
