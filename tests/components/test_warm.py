import json

import pytest

from sparkeks.base import names
from sparkeks.base.findings import UserError
from sparkeks.model.catalogue import HOURS_PER_MONTH
from sparkeks.model.kubernetes import dispatcher
from sparkeks.model.project import load_stack
from sparkeks.model.warm import warm_zones
from tests.components.graph import assert_order, one, select
from tests.jobs.support import reviewed, spec_of
from tests.planning import plan
from tests.projects import deployed_platform


def with_warm(project, stack="dev", **lines):
    for pool, text in lines.items():
        with (project / "nodepools" / f"{pool}.yaml").open("a") as file:
            file.write(f"{text}\n")
    return load_stack(project, stack)


def test_warm_nodes_come_on_top_of_the_limits_and_after_their_pools(project, stacks):
    stack = with_warm(project, driver="warm: 2\nwarmType: m7i.xlarge", gpu="warm: 1")
    resources = plan(stack)
    driver, gpu = (one(resources, ":Deployment", f"*-warm-{name}") for name in ("driver", "gpu"))
    pod = driver.inputs["spec"]["template"]["spec"]
    assert (driver.inputs["spec"]["replicas"], pod["nodeSelector"][names.INSTANCE_TYPE_LABEL]) == (2, "m7i.xlarge")
    assert "resources" not in pod["containers"][0]
    on_gpu = gpu.inputs["spec"]["template"]["spec"]
    assert on_gpu["tolerations"] == [{"key": names.GPU, "operator": "Exists"}]
    assert on_gpu["containers"][0]["image"] != pod["containers"][0]["image"]
    assert one(resources, ":NodePool", "*-driver").inputs["spec"]["limits"]["cpu"] == "264"
    assert dispatcher.config(stack) == dispatcher.config(stacks["dev"])
    assert_order(resources, select(resources, ":NodePool"), [driver, gpu])


def test_plan_adds_the_nodes_and_their_disks(project, cli, stacks):
    def idle():
        return json.loads(cli("plan", "-s", "dev", "--json", cwd=project).stdout)["idle_usd_per_month"]

    before = idle()
    with_warm(project, driver="warm: 3")
    node = stacks["dev"].catalogue.types["m6g.large"].usd_per_hour * HOURS_PER_MONTH
    assert idle() - before == pytest.approx(3 * (node + 50 * 0.08), abs=0.02)


@pytest.mark.parametrize(
    ("stack", "text", "message"),
    [
        ("dev", "warm: 1\nwarmType: m6g.xlarg", "use m6g.xlarge"),
        ("autoscaler", "warm: 1\nwarmType: m6g.large", "`groupSizes`"),
        ("dev", "warm: 17\nwarmType: m6g.4xlarge", "use 16 m6g.4xlarge at once"),
        ("dev", "warm: -1", "warm"),
    ],
)
def test_a_wrong_setting_names_its_cause(project, stack, text, message):
    with pytest.raises(UserError, match=message):
        with_warm(project, stack, driver=text)


def test_pools_share_the_zone_that_sells_most_of_their_types(project):
    pools = with_warm(project, driver="warm: 1", gpu="warm: 1\nwarmType: g6.xlarge").pools
    assert warm_zones(pools, {"a": ["m6g.large"], "b": ["m6g.large", "g6.xlarge"]}) == {"driver": "b", "gpu": "b"}
    assert warm_zones(pools, {"a": ["m6g.large"], "b": ["g6.xlarge"]}) == {"driver": "a", "gpu": "b"}
    assert warm_zones(pools, {"a": ["m6g.large"]}) == {"driver": "a"}


def test_jobs_try_the_warm_zone_first_if_the_nodes_hold_their_pods(project):
    stack = with_warm(project, driver="warm: 1")
    types = [instance.name for pool in stack.pools for instance in pool.instance_types]
    platform = deployed_platform(stack, dict.fromkeys("abc", types))

    def first_zones(*patches):
        jobs = (reviewed(platform, f"metadata: {{name: job-{n}}}", *patches) for n in range(12))
        return {spec_of(job)["driver"]["annotations"][names.ZONES][0] for job in jobs}

    assert first_zones() == {"a"}
    assert first_zones("driver: {cores: 8}") == set("abc")
