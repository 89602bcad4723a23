"""What `check` reads in a job's file besides the job."""

import pytest
import yaml

from sparkeks.base.yamlfile import dump_yaml
from sparkeks.jobs import workflow
from sparkeks.jobs.load.flag_table import JobOptions
from tests.jobs.support import manifest, mounted

CLAIMED = mounted("persistentVolumeClaim: {claimName: a}", "/data")
FROM_KEY = "driver: {env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: password}}}]}"


def other(kind, body="", namespace=None):
    metadata = {"name": "a"} | ({"namespace": namespace} if namespace else {})
    return dump_yaml({"apiVersion": "v1", "kind": kind, "metadata": metadata} | yaml.safe_load(f"{{{body}}}"))


def claim(mode, more="", **where):
    return other("PersistentVolumeClaim", f"spec: {{accessModes: [{mode}], {more}}}", **where)


@pytest.fixture
def check(dev, tmp_path):
    def run(text):
        (path := tmp_path / "job.yaml").write_text(text)
        return [finding for findings, _ in workflow.check(dev, [path], JobOptions()) for finding in findings]

    return run


@pytest.mark.parametrize(
    ("beside", "patch", "expected"),
    [
        (claim("ReadWriteMany"), CLAIMED, ["note other-kinds"]),
        (claim("ReadOnlyMany"), CLAIMED, ["note other-kinds"]),
        (claim("ReadWriteOnce"), CLAIMED, ["error shared-claim", "note other-kinds"]),
        (claim("ReadWriteMany", "storageClassName: gp3"), CLAIMED, ["error shared-claim", "note other-kinds"]),
        (other("Secret", "stringData: {password: a}"), FROM_KEY, []),
        (other("Secret", "data: {pasword: YQ==}"), FROM_KEY, ["warning missing-object"]),
        (other("Secret", "data: {password: 'not base64'}"), FROM_KEY, ["error bad-value"]),
        (other("Secret", namespace="default"), FROM_KEY, ["note missing-object", "warning other-kinds"]),
        (other("ConfigMap", "data: {port: 5432}"), "", ["error wrong-type"]),
        (other("ConfigMap", f"data: {{a: {'x' * 2**20}x}}"), "", ["error size-limit"]),
        (other("ConfigMap", "data: {log4j2.properties: a}"), "sparkConfigMap: a", []),
        (other("ConfigMap", "data: {log4j.properties: a}"), "sparkConfigMap: a", ["warning not-loaded"]),
        (other("ConfigMap", "data: {spark-defaults.conf: a}"), "sparkConfigMap: a", ["warning not-loaded"]),
        (
            other("ConfigMap", "data: {spark-defaults.conf: a}"),
            mounted("configMap: {name: a}", "/conf"),
            ["warning not-loaded"],
        ),
        (other("PersistentVolume", "spec: {csi: {driver: s3.csi.aws.com}}"), "", ["warning other-kinds"]),
        (other("Service"), "metadata: {annotations: {sparkeks/ignore: other-kinds}}", []),
        ("kind: ConfigMap\nmetadata: 3\ndata: [a]\n", "", ["error name"]),
    ],
    ids=range(17),
)
@pytest.mark.parametrize("job_first", [False, True])
def test_the_checks_read_the_other_objects(check, beside, patch, expected, job_first):
    documents = [beside, dump_yaml(manifest(patch))]
    found = check("---\n".join(reversed(documents) if job_first else documents))
    assert [f"{finding.severity} {finding.code}" for finding in found] == expected


def test_a_claim_of_another_namespace_is_another_claim(check):
    found = check(f"{claim('ReadWriteMany', namespace='default')}---\n{dump_yaml(manifest(CLAIMED))}")
    assert [finding.code for finding in found if finding.severity == "error"] == ["shared-claim"]


def test_a_duplicate_key_hides_no_other_finding_and_causes_none(check):
    text = dump_yaml(
        manifest("mode: client", "volumes: [{name: v}], executor: {volumeMounts: [{name: v, mountPath: /v}]}")
    )
    text += "  type: Python\n  volumes: []\n  executor:\n    coreRequest: '1'\nspec: {}\n"
    assert [finding.code for finding in check(text)] == [*["duplicate-key"] * 4, "mode"]
