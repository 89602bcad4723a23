"""What `submit` does with the ConfigMaps, Secrets and claims in a job's file."""

import pytest
import yaml

import sparkeks
from sparkeks.run.listener import Listener
from tests.jobs.support import manifest, mounted
from tests.jobs.test_other_objects import CLAIMED, FROM_KEY, claim, other

SETTINGS = mounted("configMap: {name: a}", "/etc/a")


class Heard(Listener):
    def __init__(self):
        super().__init__()
        self.findings = []

    def report(self, findings):
        self.findings += findings


@pytest.fixture
def submit(client, tmp_path):
    def run(beside, patch, **options):
        (tmp_path / "job.yaml").write_text(f"{yaml.safe_dump(manifest(patch))}---\n{beside}")
        client._listener = heard = Heard()
        client.submit("job.yaml", **options)
        return [finding.message for finding in heard.findings if finding.severity == "warning"]

    return run


def writes(cluster):
    return [(method, kind) for method, kind, _, _ in cluster.requests if method in ("POST", "PUT")]


@pytest.mark.parametrize(
    ("beside", "patch", "kind"),
    [
        (other("ConfigMap", "data: {a: b}"), SETTINGS, "configmaps"),
        (other("Secret", "stringData: {password: a}"), FROM_KEY, "secrets"),
        (claim("ReadWriteMany"), CLAIMED, "persistentvolumeclaims"),
    ],
    ids=range(3),
)
def test_an_object_is_created_before_its_job(submit, cluster, beside, patch, kind):
    assert submit(beside, patch) == []
    assert writes(cluster) == [("POST", kind), ("POST", "sparkapplications")]
    assert (kind, "spark-team-a", "a") in cluster.objects


def test_an_object_that_exists_changes_only_with_replace(submit, cluster):
    stored = cluster.add("secrets", "a", data={"password": "YQ=="})
    assert submit(other("Secret", "stringData: {password: a}"), FROM_KEY, unique=True) == []
    changed = other("Secret", "data: {password: Yg==}")
    assert "differs" in submit(changed, FROM_KEY, unique=True)[0]
    assert stored["data"] == {"password": "YQ=="}
    assert submit(changed, FROM_KEY, replace=True) == []
    assert stored["data"] == {"password": "Yg=="}


def test_a_job_never_runs_with_other_settings_than_its_file_has(submit, cluster):
    stored = cluster.add("configmaps", "a", data={"day": "2026-12-01"})
    edited = other("ConfigMap", "data: {day: '2026-12-02'}")
    with pytest.raises(sparkeks.InputError) as raised:
        submit(edited, SETTINGS, unique=True, ignore="other-kinds")
    assert ([finding.code for finding in raised.value.findings], writes(cluster)) == (["other-kinds"], [])
    assert submit(edited, SETTINGS, unique=True, replace=True) == []
    assert stored["data"] == {"day": "2026-12-02"}


def test_nothing_is_created_for_a_job_that_is_refused(submit, cluster):
    cluster.app("etl")
    with pytest.raises(sparkeks.UserError):
        submit(other("ConfigMap"), SETTINGS)
    assert writes(cluster) == []


def test_a_member_is_told_who_can_create_a_claim(submit, cluster):
    cluster.before = lambda method, kind, name: (method, kind) == ("TRY", "persistentvolumeclaims") and (403, "no")
    with pytest.raises(sparkeks.InputError, match=r"(?s)no PersistentVolumeClaim a.*ask an admin to apply"):
        submit(claim("ReadWriteMany"), CLAIMED)
    assert writes(cluster) == []
    cluster.add("persistentvolumeclaims", "a")
    assert submit(claim("ReadWriteMany"), CLAIMED) == []


def test_other_kinds_are_named_and_left_alone(submit, cluster):
    (warning,) = submit(other("Service"), "")
    assert "does not create the Service a" in warning
    assert writes(cluster) == [("POST", "sparkapplications")]


def test_a_placeholder_in_a_config_map_is_refused(submit):
    with pytest.raises(sparkeks.InputError) as refused:
        submit(other("ConfigMap", "data: {out: 'daily/${sparkeks.date}'}"), SETTINGS)
    assert [finding.code for finding in refused.value.findings] == ["placeholder"]
