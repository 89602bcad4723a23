import hashlib
import json
import random

import botocore.session
import pytest

from sparkeks.base.findings import InputError, UserError
from sparkeks.base.yamlfile import dump_yaml, read_document
from sparkeks.model.platform import read_platform
from sparkeks.model.project import load_stack, selected_stack

TEAMS = "  sparkeks:teams: {a: {quota: {cpu: 8, memory: 8Gi}}}\n"


def write_stack(project, text, teams=TEAMS):
    """`text` starts on line 3."""
    (project / "stacks" / "Pulumi.dev.yaml").write_text(f"config:\n  aws:region: us-west-2\n  {text}\n{teams}")


def errors(project):
    with pytest.raises(InputError) as caught:
        load_stack(project, "dev")
    return caught.value.findings


def test_shipped_stacks_have_the_designed_pools_and_no_warning(stacks):
    weights = {pool.name: pool.weight for pool in stacks["dev"].pools}
    assert weights.keys() == {"driver", "gpu", "graviton-compute", "graviton-memory", "intel-compute", "intel-memory"}
    assert (weights["graviton-memory"], weights["intel-memory"]) == (100, 50)
    assert {pool.name for pool in stacks["prod"].pools} == {*weights, "gpu-mig"}
    assert [list(stack.warnings) for stack in stacks.values()] == [[], [], []]


def test_a_mig_pool_counts_slices(stacks):
    pool = next(pool for pool in stacks["prod"].pools if pool.mig)
    assert {i.name: pool.room(i).gpus for i in pool.instance_types}["g7e.12xlarge"] == 2 * 4


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("sparkeks:netwrok: {}", "did you mean `network`"),
        ("sparkeks:network: {nat_gateways: single}", "did you mean `natGateways`"),
        ("sparkek:network: {}", "write `sparkeks:network`"),
        ("sparkeks:network: {nodeCidr: 10.1.128.0/17}", "overlaps network.cidr 10.1.0.0/16"),
        ("sparkeks:network: {cidr: 172.20.0.0/16}", "overlaps cluster.serviceCidr"),
        ("sparkeks:network: {cidr: 10.1.2.3/16}", "write 10.1.0.0/16"),
        ("sparkeks:network: {nodeCidr: 192.168.0.0/16}", "in a different private address block"),
        ("sparkeks:network: {nodeCidr: 100.64.0.0/24}", "has room for 12 nodes"),
        ("sparkeks:network: {zones: 1}", "2 to 6 different zones"),
        ("sparkeks:network: {zones: [us-west-2a, us-west-2a]}", "2 to 6 different zones"),
        (
            "sparkeks:network: {zones: [us-west-2-lax-1a, us-west-2a]}",
            "us-west-2-lax-1a is not a standard Availability Zone",
        ),
        ("sparkeks:network: {natGateways: many}", "single or per-zone"),
        ("sparkeks:network: {zones: 3, existingVpc: {id: vpc-1, nodeSubnets: [subnet-1, subnet-2]}}", "no effect"),
        ("sparkeks:cluster: {version: 1.40}", "quote it"),
        ("sparkeks:cluster: {allowedCidrs: [10.0.0.0/8]}", "private range"),
        ("sparkeks:cluster: {systemNodes: {instanceType: m6g.larg}}", "did you mean m6g.large"),
        ("sparkeks:cluster: {admins: [arn:aws:sts::111122223333:assumed-role/a/b]}", "not an assumed-role"),
        ("sparkeks:pools: {gpu-mgi: true}", "gpu-mig"),
        ("sparkeks:pools: {driver: false}", "no pool can run drivers"),
        ("sparkeks:charts: {values: {yunicorn: {}}}", "use yunikorn"),
        ("sparkeks:tags: {'aws:owner': me}", "is not a valid tag"),
        ("sparkeks:ingress: {domain: a.io, public: true, allowedCidrs: [8.8.8.0/24]}", "needs TLS"),
        ("sparkeks:ingress: {domain: a.io, public: true, certificateArn: 'arn:aws:acm:us-west-2:x'}", "allow-list"),
        ("sparkeks:tags: {cost-centre: 0123}", 'write "0123"'),
        ("sparkeks:network.zones: 3", "--path"),
        ("sparkeks:monitoring: false", "keys among enabled"),
        ("sparkeks:name: My_Cluster", "lower-case"),
    ],
)
def test_a_bad_setting_gives_one_error_on_its_line(project, text, says):
    write_stack(project, text)
    (finding,) = errors(project)
    assert (finding.file, finding.line) == ("stacks/Pulumi.dev.yaml", 3)
    assert says in str(finding)


@pytest.mark.parametrize(
    ("team", "says"),
    [
        ("a: {quota: {cpu: 8, memory: 64GB}}", "can mean 64Gi"),
        ("a: {quota: {cpu: true, memory: 1Ti}}", "not a number"),
        ("a: {quota: {cpu: 8}}", "teams.a.quota.memory` is missing"),
        ("a: {quota: {cpu: 8, memory: 1Ti}, buckets: [{name: raw, acess: read}]}", "did you mean `access`"),
        ("monitoring: {quota: {cpu: 8, memory: 1Ti}}", "is reserved for the platform"),
        ("Team_A: {quota: {cpu: 8, memory: 1Ti}}", "not a valid name"),
    ],
)
def test_a_bad_team_gives_one_error_on_its_line(project, team, says):
    write_stack(project, f"sparkeks:teams:\n    {team}", teams="")
    (finding,) = errors(project)
    assert finding.line == 4
    assert says in str(finding)


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("class: memory\nfamilies:\n- r6id\n- r7i", 4, "use r6id or r8id, or set `storage: ebs`"),
        ("class: memory\nfamilies: [r7g]", 2, "use r7gd, or"),
        ("class: memory\nfamilies: [zz9]", 2, "no instance family zz9"),
        ("class: memory\nfamilies: [r6id.large]", 2, "large under `sizes`"),
        ("class: memory\nfamilies: [g5]", 2, "accelerators"),
        ("class: gpu\nfamilies: [g6f]", 2, "no whole NVIDIA GPU"),
        ("class: mig\nfamilies: [g6]\nmig: 1g.10gb", 2, "does not support MIG"),
        ("class: mig\nfamilies: [p5]\nmig: 1g.5gb", 3, "1g.10gb"),
        ("class: gpu\nfamilies: [p5]\nmig: 1g.10gb", 3, "by accident"),
        ("class: memory\nfamilies: [r6id]\nsizes: [5xlarge]", 3, "4xlarge"),
        ("class: memory\nfamilies: [r6id]\ncapacity: [cheap]", 3, "spot, on-demand or reserved"),
        ("class: memory\nfamilies: [r6id]\nweight: 101", 3, "100"),
        ("class: memory\nfamilies: [r6id]\nlimits: {cpu: 1}", 3, "could not launch any node"),
        ("class: memory\nfamilies: [r6id]\nlabels: {karpenter.sh/x: y}", 3, "may not set"),
        ("class: driver\nfamilies: [r6id]\ncapacity: [spot]", 3, "on-demand"),
        ("class: memory\nfamily: [r6id]", 2, "did you mean `families`"),
        ("class: memory\nfamilies: [r6id]\nlabels: {release: 1.10}", 3, "read as 1.1"),
        ("class: memory\nfamilies: [r6id]\ntaints: [{key: a}, {key: a, value: b}]", 3, "already has"),
        ("class: gpu\nfamilies: [g6]\nsizes: [12xlarge]\nlimits: {gpus: 1}", 4, "at least 4"),
        ("- r6id", 1, "a mapping"),
    ],
)
def test_a_bad_pool_gives_one_error_on_its_line(project, text, line, says):
    (project / "nodepools" / "mine.yaml").write_text(text)
    (finding,) = errors(project)
    assert (finding.file, finding.line) == ("nodepools/mine.yaml", line)
    assert says in str(finding)


def test_a_gpu_quota_needs_a_gpu_pool(project):
    (project / "nodepools" / "gpu.yaml").unlink()
    assert "8 GPUs, but the pools' limits allow 0" in str(*load_stack(project, "dev").warnings)


def test_every_error_comes_at_once(project):
    write_stack(project, "sparkeks:network: {colour: red, nodeCidr: 10.1.0.0/16}\n  sparkeks:autoscaler: none")
    (project / "nodepools" / "one.yaml").write_text("class: memory\nfamilies: [r7i, zz9]\nwieght: 3")
    (project / "nodepools" / "two.yaml").write_text("class: [")
    assert sorted(finding.code for finding in errors(project)) == sorted(
        ["unknown-key", "overlap", "invalid-value", "no-nvme", "unknown-family", "unknown-key", "syntax"]
    )


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("sparkeks:cluster: {amiRelease: latest}", "floating-ami"),
        ("sparkeks:cluster: {amiRelease: al2023@latest}", "floating-ami"),
        ("sparkeks:image: {pythonPackages: [pyspark==3.5.1, pyspark-extension]}", "image"),
    ],
)
def test_a_doubtful_setting_is_a_warning(project, text, code):
    write_stack(project, text)
    assert [finding.code for finding in load_stack(project, "dev").warnings] == [code]


def test_a_quoted_number_is_that_number(project):
    write_stack(project, "sparkeks:network: {zones: '3'}\n  sparkeks:logs: {retentionDays: '30'}")
    settings = load_stack(project, "dev").settings
    assert (settings.network.zones, settings.logs.retention_days) == (3, 30)


def test_every_region_is_taken_and_a_misspelt_one_is_not(project):
    def load(region):
        return load_stack(project, "dev", {"aws:region": region, "sparkeks:teams": teams})

    teams, session = json.dumps({"b": {"quota": {"cpu": 4, "memory": "4Gi"}}}), botocore.session.Session()
    for partition in session.get_available_partitions():
        for region in session.get_available_regions("ec2", partition):
            assert load(region).region == region
    with pytest.raises(InputError, match="not an AWS region"):
        load("us-wset-2")


def test_an_empty_file_has_a_line_too(project):
    (project / "nodepools" / "mine.yaml").touch()
    assert {finding.line for finding in errors(project)} == {1}


def test_an_unknown_stack_lists_the_real_ones(project):
    with pytest.raises(UserError, match="autoscaler, dev or prod"):
        load_stack(project, "qa")


def test_the_engines_configuration_wins_over_the_file(project):
    teams = json.dumps({"b": {"quota": {"cpu": 4, "memory": "4Gi"}}})
    stack = load_stack(project, "dev", {"aws:region": "cn-north-1", "sparkeks:teams": teams})
    assert (stack.partition, [team.name for team in stack.teams]) == ("aws-cn", ["b"])


def test_the_selected_stack_is_the_default(project, monkeypatch, tmp_path):
    assert selected_stack(project) == "dev"
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path))
    digest = hashlib.sha1(str(project / "Pulumi.yaml").encode()).hexdigest()
    (tmp_path / "workspaces").mkdir()
    (tmp_path / "workspaces" / f"sparkeks-{digest}-workspace.json").write_text('{"stack": "acme/sparkeks/prod"}')
    assert load_stack(project).cluster_name == "sparkeks-prod"


def test_no_value_of_the_wrong_shape_crashes(project):
    def places(data):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield data, key
            if isinstance(data[key], dict | list):
                yield from places(data[key])

    rng, refused = random.Random(1), 0
    for _ in range(120):
        path = project / rng.choice(["stacks/Pulumi.prod.yaml", "nodepools/gpu-mig.yaml"])
        before, data = path.read_text(), read_document(path).data
        parent, key = rng.choice(list(places(data)))
        parent[key] = rng.choice([None, True, -1, 0, 2.5, "", "x", [], [[]], [1], {}, {"x": None}, 10**30])
        path.write_text(dump_yaml(data))
        try:
            load_stack(project, "prod")
        except InputError as error:
            refused += 1
            assert all(finding.line and finding.fix for finding in error.findings)
        path.write_text(before)
    assert refused > 80


def test_a_teams_share_opens_whole_and_names_no_other_team(stacks):
    share = stacks["prod"].offline_platform().share("spark-team-b")
    assert read_platform(share.model_dump_json()) == share
    assert "spark-team-a" not in share.model_dump_json()


def test_a_platform_from_a_later_release_asks_for_an_upgrade(stacks):
    stored = stacks["dev"].offline_platform().model_dump(mode="json")
    assert read_platform(stored | {"a_later_key": 1}).bucket == stored["bucket"]
    with pytest.raises(UserError, match="upgrade sparkeks"):
        read_platform(stored | {"version": 2})
    with pytest.raises(UserError, match="damaged"):
        read_platform("{}")
