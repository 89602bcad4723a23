import json
import re
from pathlib import Path

import pytest

from sparkeks.base.shipped import shipped

EXAMPLES = sorted(shipped("examples").glob("*.yaml"))


def test_the_index_lists_every_example():
    index = (shipped("examples") / "README.md").read_text()
    assert sorted(re.findall(r"\]\(([\w-]+\.yaml)\)", index)) == sorted(path.name for path in EXAMPLES)


@pytest.mark.parametrize("stack", ["dev", "prod", "autoscaler"])
def test_every_example_passes_check(cli, stacks, stack):
    has_mig = any(pool.mig for pool in stacks[stack].pools)
    files = [path for path in EXAMPLES if has_mig or path.stem != "gpu-mig"]
    result = cli("check", "-s", stack, "--json", *files)
    report = json.loads(result.stdout)
    warned = [f for f in report["findings"] if f["severity"] != "note" and "examples" in (f["file"] or "")]
    # The shipped stacks leave PyTorch and XGBoost out of the image, since they weigh several GB.
    assert [(Path(f["file"]).stem, f["code"]) for f in warned] == [
        ("gpu-inference", "gpu-libraries"),
        ("gpu-xgboost", "gpu-libraries"),
    ]
    assert (result.returncode, len(report["jobs"])) == (0, len(files))

    nodes = {job["name"]: [n for n in job["nodes"] if n["role"] == "executor"] for job in report["jobs"]}
    assert [(n["instance_type"], n["count"]) for n in nodes["gpu-four-on-one-node"]] == [("g6.12xlarge", 1)]
    assert [n["pool"] for n in nodes["graviton-fallback"]] == ["graviton-memory"]
    assert [n["pool"] for n in nodes["gpu-rapids"]] == ["gpu"]
    if has_mig:
        assert [(n["pool"], n["count"]) for n in nodes["gpu-mig"]] == [("gpu-mig", 1)]
