import os
import subprocess
import sys

import pytest

from tests.e2e.models.conftest import image_python


@pytest.mark.parametrize(
    ("example", "said"), [("inference", "Scored 100000 rows on the CPU"), ("xgboost", "workers on the CPU")]
)
def test_the_same_code_runs_locally(project, example, said):
    python, packages = image_python()
    wrapper = project / "python"
    wrapper.write_text(f'#!/bin/sh\nPYTHONPATH=$PYTHONPATH:{packages} exec {python} "$@"\n')
    wrapper.chmod(0o755)
    command = [sys.executable, "-m", "sparkeks", "submit", "--local", f"examples/gpu-{example}.yaml"]
    env = os.environ | {"PYSPARK_PYTHON": str(wrapper), "SPARK_LOCAL_IP": "127.0.0.1"}
    done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
    assert (done.returncode, said in done.stdout) == (0, True), done.stdout[-6000:] + done.stderr[-6000:]
