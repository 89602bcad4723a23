import ast
import json
import re

import pytest

from sparkeks.base.yamlfile import dump_yaml
from sparkeks.jobs import checks, rules
from tests.jobs.support import codes, manifest, reviewed

ELSEWHERE = "arguments: ['s3://theirs/in']"
# The position of the code among the arguments of each way to report a finding.
REPORTERS = {"error": 1, "warn": 1, "note": 1, "refuse": 1, "Problem": 1, "report": 2, "finding": 2, "Finding": 3}
REPORTING = ("model", "features", "jobs/checks", "jobs/complete", "jobs/load.py", "jobs/schema.py", "jobs/review.py")


def sources(root, *places):
    paths = (root / "sparkeks" / place for place in places)
    return [file for path in paths for file in ([path] if path.is_file() else path.rglob("*.py"))]


def test_every_reported_code_is_in_the_registry_and_every_rule_is_reported(root):
    reported, texts = set(), set()
    for file in sources(root, *REPORTING, "base", "jobs/workflow.py", "jobs/load", "run/references.py"):
        for call in (node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Call)):
            index = REPORTERS.get(getattr(call.func, "attr", getattr(call.func, "id", "")), 99)
            reported |= {each.value for each in call.args[index : index + 1] if isinstance(each, ast.Constant)}
        texts |= set(re.findall(r'(?<!Rule\()"([a-z0-9-]+)"', file.read_text()))
    assert len(reported) > 80
    assert {code for code in reported if " " not in code} - rules.CODES == set()
    assert rules.CODES - texts == set()
    assert len(rules.CODES) == sum(map(len, rules.SECTIONS.values()))


def test_the_page_is_generated_from_the_registry(root):
    assert (root / "docs/checks.md").read_text() == rules.reference()


def test_an_annotation_silences_warnings_but_no_error(dev):
    ignoring = "metadata: {annotations: {sparkeks/ignore: 's3-access, mode'}}"
    assert codes(reviewed(dev, ELSEWHERE, "mode: client")) == ["s3-access", "mode"]
    (finding,) = reviewed(dev, ELSEWHERE, "mode: client", ignoring).findings
    assert (finding.code, finding.fix.endswith("(an error cannot be ignored)")) == ("mode", True)


def test_a_misspelt_code_in_the_annotation_is_reported(dev):
    (finding,) = reviewed(dev, "metadata: {annotations: {sparkeks/ignore: s3-acess}}").findings
    assert finding.fix == "did you mean s3-access?"


def test_the_flag_silences_a_jobs_and_a_stacks_warnings(cli, project):
    (project / "job.yaml").write_text(dump_yaml(manifest(ELSEWHERE)))
    stack = project / "stacks/Pulumi.dev.yaml"
    stack.write_text(stack.read_text().replace("sparkeks:cluster:", "sparkeks:cluster:\n    amiRelease: latest"))

    def found(*flags):
        printed = cli("check", "job.yaml", "--json", *flags, cwd=project).stdout
        return [finding["code"] for finding in json.loads(printed)["findings"]]

    assert (found(), found("--ignore", "s3-access", "--ignore", "floating-ami")) == (["floating-ami", "s3-access"], [])
    assert "[s3-access]" in cli("check", "job.yaml", cwd=project).stdout
    assert cli("check", "--ignore", "s3-acess", cwd=project).returncode == 2


def test_a_check_cannot_change_the_job(dev, monkeypatch):
    def meddle(job):
        job.spec["executor"]["cores"] = 1

    monkeypatch.setattr(checks, "ALWAYS", [meddle])
    with pytest.raises(TypeError):
        reviewed(dev)


def test_few_files_know_of_any_one_library(root):
    files = [path for folder in ("sparkeks", "components") for path in (root / folder).rglob("*") if path.is_file()]
    sources = [path for path in files if {"sandbox", "__pycache__"}.isdisjoint(path.relative_to(root).parts)]
    knowing = [path.name for path in sources if b"rapids" in path.read_bytes().lower()]
    assert 0 < len(knowing) <= 15, knowing
