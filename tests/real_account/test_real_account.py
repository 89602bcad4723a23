"""The dev stack on your own AWS account: `make real-account`. It costs money, and asks first."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

from sparkeks.base.cache import cache_folder
from sparkeks.model.catalogue import HOURS_PER_MONTH
from sparkeks.model.project import PROJECT_FILE
from sparkeks.plan import cost, engine
from tests.e2e.examples import assert_taxi_result
from tests.e2e.steps import SCRIPTS, Deployment, result
from tests.projects import copy_project

pytestmark = pytest.mark.real_account

NAME = "sparkeks-trial"
JOBS = ("examples/pi.yaml", "examples/gpu-rapids.yaml")


@pytest.fixture(scope="module")
def trial():
    """The project and its state outlive the test, so that a destroy that was cut short can be run again."""
    project = copy_project(cache_folder() / NAME)
    file = project / PROJECT_FILE
    file.write_text(file.read_text().replace("name: sparkeks", f"name: {NAME}", 1))
    if not (project / ".venv").exists():
        (project / ".venv").symlink_to(Path(sys.prefix))
    with pytest.MonkeyPatch.context() as patch:
        if "PULUMI_BACKEND_URL" not in os.environ:
            patch.setenv("PULUMI_BACKEND_URL", project.as_uri())
            patch.setenv("PULUMI_CONFIG_PASSPHRASE", NAME)
        login = f"PULUMI_BACKEND_URL={os.environ['PULUMI_BACKEND_URL']} PULUMI_CONFIG_PASSPHRASE={NAME}"
        made = Deployment(project, "dev")
        print(made.sparkeks("preflight", check=False).stdout)
        ask(made)
        made.run("pulumi", "stack", "select", "dev", "--create")
        before = made.inventory()
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            made.up()
            yield made
        finally:
            print(f"\nDestroying. If this is cut short, run:\n  {login} pulumi destroy --stack dev --cwd {project}")
            made.destroy()
            signal.signal(signal.SIGTERM, previous)
        assert not made.inventory() - before, "new in the region since the start; others may have made some"


def ask(made):
    stack = made.stack
    resources = engine.plan_program(stack.directory, stack.name).resources
    idle = cost.total(cost.idle_costs(resources, stack.catalogue, stack.pools)) / HOURS_PER_MONTH
    jobs = max(made.check(file)["usd_per_hour"] for file in JOBS)
    account = made.aws.client("sts").get_caller_identity()["Account"]
    print(
        f"This deploys {made.stack.cluster_name} to account {account} in {made.stack.region}, and destroys it again."
        f"\nAt list prices it costs about ${idle:.2f} an hour, and up to ${jobs:.2f} more while a job runs,"
        " besides the image build and NAT traffic. Allow an hour."
    )
    if input("Type the account's number to go on: ").strip() != account:
        pytest.exit("nothing was created")


def test_pi(trial):
    trial.run_pi()


def test_a_placeholder_starts_on_a_gpu_node(trial):
    trial.start_a_gpu_placeholder()


def test_a_task_sees_one_gpu(trial):
    trial.run_on_a_gpu()


def test_nvidia_smi_and_cuda_work_in_an_executor(trial):
    done = trial.sparkeks("submit", SCRIPTS / "cuda.py", "--gpu", "--engine", "spark", "--executors", 1)
    assert re.fullmatch(r"42 from NVIDIA \S+, \d+[\d.]+", result(done))


def test_rapids_gives_the_same_result(trial, tmp_path):
    trial.submit("examples/gpu-rapids.yaml")
    assert_taxi_result(trial, "gpu-rapids", tmp_path)
