import json
import os

import pytest

from sparkeks.base import names
from sparkeks.base.findings import UserError
from sparkeks.client import Client
from sparkeks.cluster.apps import find_app, list_apps
from sparkeks.cluster.connect import Target, connect
from sparkeks.cluster.kube import Kube
from sparkeks.cluster.kubeconfig import Context, load_context
from sparkeks.model.aws.kubeconfig import kubeconfig


@pytest.fixture
def prod(stacks):
    return stacks["prod"].offline_platform()


@pytest.fixture
def ambient(cluster, prod, tmp_path, monkeypatch):
    """The usual kubeconfig, for a cluster with two teams, in a folder that is no project."""
    for team in prod.teams:
        share = {names.PLATFORM_CONFIG_KEY: prod.share(team.name).model_dump_json()}
        cluster.add("configmaps", names.PLATFORM_CONFIG_MAP, team.name, data=share)
    path = tmp_path / "kubeconfig"
    path.write_text(json.dumps(cluster.kubeconfig()))
    monkeypatch.setenv("KUBECONFIG", str(path))
    monkeypatch.chdir(tmp_path)
    return path


@pytest.fixture
def pulumi(project, tmp_path, monkeypatch, ambient):
    def install(script):
        path = tmp_path / "pulumi"
        path.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/called\n{script}\n')
        path.chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(project)
    return install


def test_a_project_uses_its_stacks_cluster_and_never_the_shells(pulumi, cluster, platform, tmp_path):
    config = kubeconfig("c", "https://stack.invalid", "", {"region": "us-west-2"})
    outputs = {"platform": platform.model_dump(mode="json"), "kubeconfig": config}
    pulumi(f"echo '{json.dumps(outputs)}'")
    connection = connect(Target())
    assert connection.platform == platform
    assert connection.context.cluster["server"] == "https://stack.invalid"
    assert (tmp_path / "called").read_text().split()[-2:] == ["--stack", "dev"]
    assert cluster.requests == []


def test_submit_on_a_half_built_stack_says_to_run_up_again(pulumi, cluster, platform, project):
    outputs = {"platform": platform.model_dump(mode="json"), "kubeconfig": cluster.kubeconfig()}
    pulumi(f"echo '{json.dumps(outputs)}'")
    del cluster.objects["configmaps", "spark-team-a", names.PLATFORM_CONFIG_MAP]
    with pytest.raises(UserError, match="only partly deployed") as raised:
        Client().submit(project / "examples/pi.yaml")
    assert "run `pulumi up -s dev` again" in str(raised.value)
    assert [kind for kind, *_ in cluster.objects] == ["configmaps"]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (None, "needs the Pulumi CLI"),
        ("echo {}", "is not deployed"),
        ("echo 'error: no stack named dev found' >&2; exit 255", "no stack named dev found"),
    ],
)
def test_an_unreadable_stack_does_not_fall_back_to_the_kubeconfig(pulumi, cluster, script, said):
    if script:
        pulumi(script)
    with pytest.raises(UserError, match=said):
        connect(Target())
    assert cluster.requests == []


def test_a_stack_named_outside_a_project_does_not_fall_back_either(ambient, cluster):
    with pytest.raises(UserError, match="needs its project"):
        connect(Target(stack="prod"))
    assert cluster.requests == []


def test_the_contexts_namespace_names_the_team(ambient, cluster):
    ambient.write_text(json.dumps(cluster.kubeconfig("spark-team-b")))
    assert connect(Target()).team.name == "spark-team-b"
    assert connect(Target(team="spark-team-a")).team.name == "spark-team-a"


def test_an_admin_sees_every_team_and_must_choose_one(ambient, prod):
    connection = connect(Target())
    assert connection.platform == prod
    with pytest.raises(UserError, match="--team with spark-team-a or spark-team-b"):
        _ = connection.team


def test_a_member_without_a_namespace_is_asked_for_the_team(ambient, cluster):
    cluster.before = lambda *_: (403, "configmaps is forbidden")
    with pytest.raises(UserError, match="--team"):
        connect(Target())


def test_teams_that_one_may_not_read_are_passed_over(ambient, cluster):
    connection = connect(Target())
    for number in range(5):
        cluster.app(f"etl{number}", namespace="spark-team-b")
    cluster.before = lambda _, __, where: where == "spark-team-a" and (403, "forbidden")
    assert [app.name for app in list_apps(connection)] == [f"etl{number}" for number in range(5)]
    assert find_app(connection, "etl3").team == "spark-team-b"


def test_a_name_in_two_teams_is_not_guessed(ambient, cluster):
    cluster.app(namespace="spark-team-a")
    cluster.app(namespace="spark-team-b")
    with pytest.raises(UserError, match="several teams"):
        find_app(connect(Target()), "etl")


@pytest.mark.parametrize(
    ("name", "said"), [("etk", "did you mean etl"), ("../x", "not a valid job name"), ("", "not a")]
)
def test_unknown_names(connection, cluster, name, said):
    cluster.app()
    with pytest.raises(UserError, match=said):
        find_app(connection, name)


def test_kubeconfigs_merge_as_in_kubectl(tmp_path, monkeypatch):
    (tmp_path / "b").mkdir()
    (tmp_path / "a").write_text("current-context: x\ncontexts: [{name: x, context: {cluster: c}}]\nusers: null")
    second = "current-context: y\nclusters: [{name: c, cluster: {server: 'https://c', certificate-authority: ca}}]"
    (tmp_path / "b" / "config").write_text(second)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in ("a", "absent", "b/config")))
    context = load_context(None, None)
    assert (context.name, context.cluster["certificate-authority"]) == ("x", str(tmp_path / "b" / "ca"))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1]",
        "contexts: 3",
        "current-context: x\ncontexts: [{name: x, context: {cluster: c}}]",
        "current-context: x\ncontexts: [{name: x, context: {cluster: c}}]\nclusters: [{name: c, cluster: {}}]",
    ],
)
def test_a_broken_kubeconfig_is_a_clear_error(tmp_path, text):
    (tmp_path / "config").write_text(text)
    with pytest.raises(UserError, match="the kubeconfig"):
        load_context(tmp_path / "config", None)


def test_aws_is_reached_as_the_identity_that_signs_in_to_the_cluster():
    login = {"region": "us-west-2", "profile": "data", "roles": [{"roleArn": "arn:aws:iam::123456789012:role/r"}]}
    user = json.loads(kubeconfig("c", "https://c", "", login))["users"][0]["user"]
    found = Context("c", {}, user).aws_login()
    assert (found["profile"], found["roles"]) == (login["profile"], login["roles"])


@pytest.mark.parametrize(("command", "said"), [("no-such-aws", "`no-such-aws`, which is not"), ("false", "sign in")])
def test_a_failing_sign_in_command_is_named(cluster, command, said):
    user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": command}}
    with pytest.raises(UserError, match=said):
        Kube(Context("c", {"server": cluster.url}, user)).get("pods", "a", "b")
