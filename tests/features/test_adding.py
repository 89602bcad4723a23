"""A new library takes one module and one entry in a list."""

import json
import os
import shutil
import subprocess
import sys

import pytest

MODULE = """
from sparkeks.base.rules import rule
from sparkeks.features.connector import Connector
from sparkeks.features.feature import Engine, Feature
from sparkeks.model.runtime import Jar
from sparkeks.spec.checks import check

VERSIONS = {"4.1": "2.0.0", "4.0": "1.1.0", "3.5": "1.0.0"}


def jar(runtime):
    return Jar("org.example", "otter", VERSIONS[runtime.line], connector="otter")


@rule("otter-mode", "The job turns Otter off")
@check
def mode(job):
    if job.text("spark.otter.mode") == "off":
        job.warn(job.where("spark.otter.mode"), "otter-mode", "Otter is off", "remove the setting")


CONNECTOR = Connector(name="otter", pattern="otter", jar=jar)
FEATURE = Feature(
    name="Otter",
    jars=lambda runtime: [jar(runtime)],
    used_by=CONNECTOR.in_image,
    connector=CONNECTOR,
    packages=("org.example.",),
    complete=lambda draft: draft.default("spark.otter.mode", "fast"),
    engine=Engine(
        name="swim",
        plugin="org.example.Otter",
        packages=(),
        operator_prefix="Otter",
        plumbing=("Handover",),
        fallback_reasons=lambda description: [line for line in description.splitlines() if "Otter cannot" in line],
        least_task_ms=3_600_000,
    ),
)
"""
OBSERVE = """
import json
from pathlib import Path

from sparkeks.model.project import load_stack

# Nothing has imported the features yet.
platform = load_stack(Path.cwd(), "dev").offline_platform()

from sparkeks.image.context import context
from sparkeks.jobs import rules
from sparkeks.model.runtime import RUNTIMES
from sparkeks.model.settings import ImageSettings
from sparkeks.report import engines
from sparkeks.report.events import Plan
from tests.jobs.support import codes, conf, reviewed, spec_of


def share(*names):
    nodes = [Plan(node_name=name) for name in names]
    found = engines.SqlShare()
    operators = engines.operators(Plan(node_name="InputAdapter", children=nodes))
    found.add(engines.Query(operators, 7_200_000))
    return found


files = context(ImageSettings(), RUNTIMES["4.0"])
print(json.dumps({
    "pom": "".join(files["jars/cpu-amd64/pom.xml"].split()),
    "dockerfile": files["Dockerfile"],
    "connectors": platform.images.built[0].connectors,
    "settings": spec_of(reviewed(platform))["sparkConf"],
    "codes": codes(reviewed(platform, conf(otter_mode="off"))),
    "classes": codes(reviewed(platform, "sparkConf: {spark.sql.extensions: org.example.Extensions}")),
    "rules": rules.reference(),
    "native": share("OtterSort", "OtterHandover", "Window").native,
    "reasons": engines.fallback_reasons("Window\\nOtter cannot rank id#7L"),
    "trial": share("Sort").worth_trying(7_200_000).engines,
}))
"""


@pytest.fixture(scope="module")
def seen(root, tmp_path_factory):
    """Return what a copy of sparkeks does once it has the made-up feature."""
    copy = tmp_path_factory.mktemp("copy")
    shutil.copytree(root / "sparkeks", copy / "sparkeks")
    for name in ("Pulumi.yaml", "stacks", "nodepools", "examples", "tests"):
        (copy / name).symlink_to(root / name)
    (copy / "sparkeks/features/otter.py").write_text(MODULE)
    listing = copy / "sparkeks/features/__init__.py"
    text = listing.read_text().replace("import avro,", "import otter, avro,")
    listing.write_text(text.replace("    s3a.FEATURE,", "    s3a.FEATURE,\n    otter.FEATURE,"))
    variables = os.environ | {"PYTHONPATH": str(copy)}
    return json.loads(subprocess.check_output([sys.executable, "-c", OBSERVE], cwd=copy, env=variables))


def test_each_runtime_gets_its_version_of_the_jar(seen):
    assert "<artifactId>otter</artifactId><version>1.1.0</version>" in seen["pom"]
    assert "/connectors/otter/*" in seen["dockerfile"]
    assert seen["connectors"]["otter"] == "2.0.0"


def test_a_job_gets_its_settings(seen):
    assert seen["settings"]["spark.otter.mode"] == "fast"


def test_a_setting_may_name_its_classes(seen):
    assert seen["classes"] == []


def test_its_rule_is_checked_and_documented(seen):
    assert seen["codes"] == ["otter-mode"]
    assert "| `otter-mode` | The job turns Otter off |" in seen["rules"]


def test_the_report_counts_its_operators_gives_its_reasons_and_suggests_it(seen):
    assert (seen["native"], seen["reasons"], seen["trial"]) == (0.5, ["Otter cannot rank id"], ["comet", "swim"])
