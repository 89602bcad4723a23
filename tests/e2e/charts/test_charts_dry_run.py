"""Every release of every stack, rendered with upstream's chart, against the real API server of an empty cluster."""

import json
import re

import pytest

from tests.e2e.sandboxes import deployment
from tests.model.kubernetes.rendering import RELEASE, STACKS, Rendered, mirror, write_project


@pytest.fixture(scope="module")
def project(root, tmp_path_factory):
    mirror()
    return write_project(root, tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def apply(project):
    with deployment("charts", "dev") as empty:
        subnet = empty.aws.client("ec2").describe_subnets()["Subnets"][0]["SubnetId"]
        empty.aws.client("eks").create_cluster(name="empty", roleArn="none", resourcesVpcConfig={"subnetIds": [subnet]})

        def run(objects, *options):
            # A plan does not know the workspace's address yet.
            text = re.sub(r"<[\w-]+\.prometheusEndpoint>", "https://example.com", "\n".join(map(json.dumps, objects)))
            command = ["kubectl", "apply", "--server-side", "--validate=strict", *options, "-f", "-"]
            return empty.run(*command, stdin=text)

        run.wait = lambda: empty.run("kubectl", "wait", "--for=condition=Established", "crd", "--all")
        yield run


@pytest.mark.parametrize("stack", STACKS)
def test_a_server_side_dry_run_takes_every_object(apply, project, stack):
    rendered = Rendered.of(project, stack)
    objects = [item for release in rendered.inputs(RELEASE) for item in rendered.objects_of(release, crds=True)]
    apply([item for item in rendered.own_objects() if item["kind"] == "Namespace"])
    apply([item for item in objects if item["kind"] == "CustomResourceDefinition"])
    apply.wait()

    done = apply(objects, "--dry-run=server")
    assert done.stdout.count("serverside-applied") == len(objects)
    assert "would violate PodSecurity" not in done.stderr
