import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from sparkeks.base.yamlfile import dump_yaml
from sparkeks.jobs.load.job_file import load_jobs, load_path
from sparkeks.jobs.review import review
from tests.jobs.support import manifest

CASES = sorted(Path(__file__).with_name("cases").glob("*.yaml"))
CLEAN = dump_yaml(manifest())


@pytest.fixture(scope="module")
def checked(cli, released):
    result = cli("check", "-s", "dev", *CASES, "--json", cwd=released)
    assert result.returncode == 1
    return json.loads(result.stdout)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_a_case_gives_the_answer_on_its_first_line(checked, case):
    expected = yaml.safe_load(case.read_text().splitlines()[0].removeprefix("# expect:"))
    findings = [finding for finding in checked["findings"] if finding["file"] == str(case)]
    if "exit" in expected:
        assert any(finding["severity"] == "error" for finding in findings) == bool(expected["exit"])
    for kind in expected.keys() & {"error", "warning", "any"}:
        assert any(expected[kind] in f["message"] + f["fix"] for f in findings if kind in (f["severity"], "any"))
    for role in expected.keys() & {"driver", "executor"}:
        job = next(job for job in checked["jobs"] if job["name"] == case.stem)
        assert job[role].items() >= expected[role].items()


def test_the_cost_is_that_of_the_listed_nodes(checked, stacks):
    types = stacks["dev"].catalogue.types
    for job in checked["jobs"]:
        listed = sum(types[nodes["instance_type"]].usd_per_hour * nodes["count"] for nodes in job["nodes"])
        assert job["usd_per_hour"] == pytest.approx(listed)


def test_a_finding_points_at_its_line(checked):
    lines = {Path(f["file"]).stem: f["line"] for f in checked["findings"] if f["severity"] == "error"}
    assert (lines["miscased-field"], lines["misspelt-pool"], lines["unknown-namespace"]) == (11, 18, 6)


def test_check_shows_nodes_and_cost_without_importing_pulumi_or_aws(root):
    command = [sys.executable, "-X", "importtime", "-m", "sparkeks", "check", "-s", "dev", "examples/code/pi.py"]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    assert all(word in result.stdout for word in ("graviton-memory", "unused", "an hour", "0 errors"))
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert "pydantic" in imported
    assert not [name for name in imported if name.startswith(("pulumi", "boto", "lightkube"))]


def test_render_keeps_other_objects_and_is_stable(cli, tmp_path):
    (job := tmp_path / "job.yaml").write_text(f"{CLEAN}---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\n")
    first = cli("render", "--offline", "-s", "dev", job)
    documents = list(yaml.safe_load_all(first.stdout))
    assert [(each["kind"], each["metadata"]["namespace"]) for each in documents] == [
        ("ConfigMap", "spark-team-a"),
        ("SparkApplication", "spark-team-a"),
    ]
    job.write_text(first.stdout)
    assert cli("render", "--offline", "-s", "dev", job).stdout == first.stdout


def test_render_prints_nothing_for_a_job_that_needs_uploading(cli):
    result = cli("render", "--offline", "-s", "dev", "examples/code/pi.py")
    assert (result.returncode, result.stdout) == (1, "")
    assert "sparkeks submit" in result.stderr


ANCHORED = """\
kind: SparkApplication
apiVersion: sparkoperator.k8s.io/v1beta2
metadata: {name: etl, namespace: spark-team-a}
spec:
  type: Python
  mainApplicationFile: local:///opt/sparkeks/examples/pi.py
  driver: &small {cores: 1, memory: 2g}
  executor: {<<: *small, instances: 2, cores: 2, memory: 4g}
"""
FROM_THE_SERVER = manifest("metadata: {uid: a, resourceVersion: '7'}") | {"status": {"executionAttempts": 1}}
VARIANTS = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "json": json.dumps(manifest(), indent="\t").encode(),
    "anchors": ANCHORED.encode(),
    "among-others": f"---\n# a note\n---\nkind: Secret\n---\n{CLEAN}...\n".encode(),
    "list": dump_yaml({"kind": "List", "items": [FROM_THE_SERVER]}).encode(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_people_keep_them_give_the_same_job(dev, tmp_path, variant):
    def completed(raw):
        (path := tmp_path / "job.yaml").write_bytes(raw)
        [job] = load_jobs(path).jobs
        result = review(job, dev)
        return result.manifest, result.findings

    assert completed(VARIANTS[variant]) == completed(CLEAN.encode())


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("no-job", ""),
        ("no-job", "kind: ConfigMap"),
        ("kind", "just words"),
        ("kind", CLEAN.replace("SparkApplication", "sparkapplication")),
        ("syntax", "a: [1"),
        ("syntax", CLEAN.replace(": ", ":\xa0", 1)),
        ("duplicate-key", CLEAN + "spec: {}"),
        ("name", f"{CLEAN}---\n{CLEAN}"),
        ("too-deep", "[" * 5000),
        ("too-large", BOMB),
    ],
    ids=range(10),
)
def test_a_file_without_a_readable_job_is_refused(tmp_path, code, text):
    (path := tmp_path / "job.yaml").write_text(text)
    assert [finding.code for finding in load_jobs(path).findings] == [code]


def test_a_folder_may_hold_other_objects_but_must_hold_a_job(tmp_path):
    def found(path):
        return [(len(each.jobs), [finding.code for finding in each.findings]) for each in load_path(path)]

    (tmp_path / "settings.yaml").write_text("kind: ConfigMap")
    assert found(tmp_path) == [(0, ["no-job"])]
    (tmp_path / "job.yaml").write_text(CLEAN)
    assert found(tmp_path) == [(1, [])]
    assert found(tmp_path / "absent.py") == [(0, ["unreadable"])]
