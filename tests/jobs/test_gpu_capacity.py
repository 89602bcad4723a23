"""Jobs on time slices, on reserved nodes, and on Cluster Autoscaler's GPU node groups."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from sparkeks.base import names
from sparkeks.model.pools import PoolSpec
from tests.jobs.support import GPU, RAPIDS, codes, flagged, reviewed, spec_of
from tests.jobs.test_models import UNSIZED, model_job
from tests.projects import deployed_platform

ZONES = ("us-west-2a", "us-west-2b")
RESERVED = {"id": "cr-0123456789abcdef0", "instanceType": "g5.2xlarge", "zone": ZONES[1], "count": 2}


def with_pool(stack, name, **changes):
    """Deployed, with that pool as a changed copy of `gpu`."""
    pool = PoolSpec.model_validate(stack.pool_specs["gpu"].model_dump(by_alias=True) | changes)
    stack = replace(stack, pool_specs={**stack.pool_specs, name: pool})
    types = [instance.name for each in stack.pools for instance in each.instance_types]
    return deployed_platform(stack, dict.fromkeys(ZONES, types))


def bought(result):
    return [
        (each.pool, each.instance_type, each.capacity, each.count) for each in result.nodes if each.role != "driver"
    ]


def hours(count):
    return datetime.now(UTC) + timedelta(hours=count)


@pytest.fixture(scope="module")
def sliced(stacks):
    return with_pool(stacks["dev"], "shared", timeSlices=4, weight=100)


def test_four_executors_share_one_gpu(sliced):
    result = flagged(sliced, UNSIZED, shared_gpu=True, executors=4)
    ((pool, instance, _, count),) = bought(result)
    assert (codes(result), pool, count) == ([], "shared", 1)
    assert next(i.gpus for each in sliced.pools for i in each.instance_types if i.name == instance) == 1
    assert "spark.plugins" not in spec_of(result)["sparkConf"]


@pytest.mark.parametrize("patch", [GPU, RAPIDS])
def test_a_job_that_does_not_ask_gets_no_time_slice(sliced, patch):
    assert {pool for pool, *_ in bought(reviewed(sliced, patch))} == {"gpu"}


@pytest.mark.parametrize("patch", [RAPIDS, "executor: {gpu: {name: nvidia.com/gpu, quantity: 2}}"])
def test_time_slices_are_refused_to_rapids_and_in_twos(sliced, patch):
    shared = {"executor": {"nodeSelector": {names.CLASS_LABEL: names.SHARED_GPU_CLASS}}}
    assert "time-slices" in codes(reviewed(sliced, patch, shared), "error")


def test_a_shared_gpu_needs_a_pool_of_them(dev):
    (finding,) = (each for each in flagged(dev, shared_gpu=True).findings if each.severity == "error")
    assert "timeSlices" in finding.fix


def test_reserved_nodes_come_first_and_set_the_zone(stacks):
    result = model_job(with_pool(stacks["dev"], "gpu", reservations=[RESERVED]), executors=3)
    assert bought(result)[0] == ("gpu", "g5.2xlarge", "reserved", 2)
    assert [(capacity, count) for *_, capacity, count in bought(result)[1:]] == [("spot", 1)]
    assert spec_of(result)["driver"]["annotations"][names.ZONES].split(",")[0] == ZONES[1]


def test_executors_beyond_the_reservation_still_get_small_nodes(stacks):
    result = model_job(with_pool(stacks["dev"], "gpu", reservations=[RESERVED]), executors=4)
    assert [each[1:] for each in bought(result)] == [("g5.2xlarge", "reserved", 2), ("g6.2xlarge", "spot", 2)]


def test_a_reservation_of_unknown_type_is_left_out_with_a_note(stacks):
    result = model_job(with_pool(stacks["dev"], "gpu", reservations=[RESERVED["id"]]))
    assert bought(result) == [("gpu", "g6.xlarge", "spot", 2)]
    assert "reservation" in codes(result, "note")


def test_a_pool_of_reserved_nodes_alone_holds_no_more_than_them(stacks):
    platform = with_pool(stacks["dev"], "gpu", reservations=[RESERVED], capacity=["reserved"])
    assert model_job(platform, executors=2).ok
    (finding,) = (each for each in model_job(platform, executors=3).findings if each.severity == "error")
    assert "the reservations of the pool gpu leave room for only 2" in finding.message


def test_a_block_that_ends_soon_is_a_warning_unless_the_job_ends_first(stacks):
    platform = with_pool(stacks["dev"], "gpu", reservations=[RESERVED | {"type": "capacity-block", "ends": hours(5)}])
    assert codes(model_job(platform)) == ["reservation"]
    assert codes(model_job(platform, timeout="2h")) == []


@pytest.mark.parametrize(("times", "said"), [({"ends": hours(0.5)}, "has ended"), ({"starts": hours(9)}, "begins on")])
def test_a_block_that_is_not_in_force_starts_no_nodes(stacks, times, said):
    block = [RESERVED | {"type": "capacity-block"} | times]
    assert {each[2] for each in bought(model_job(with_pool(stacks["dev"], "gpu", reservations=block)))} == {"spot"}
    result = model_job(with_pool(stacks["dev"], "gpu", reservations=block, capacity=["reserved"]))
    (finding,) = (each for each in result.findings if each.severity == "error")
    assert (finding.code, said in finding.message) == ("reservation", True)


def selecting(instance):
    return {"executor": {"nodeSelector": {names.INSTANCE_TYPE_LABEL: instance}}}


@pytest.mark.parametrize("family", ["g5", "g6", "g6e"])
def test_each_gpu_type_can_be_selected_under_cluster_autoscaler(platforms, family):
    result = model_job(platforms["autoscaler"], selecting(f"{family}.12xlarge"))
    assert [instance for _, instance, *_ in bought(result)] == [f"{family}.12xlarge"]


def test_a_type_that_is_not_first_in_its_node_group_is_refused(platforms):
    platform = platforms["autoscaler"]
    first, second, *_ = next(types for pool in platform.pools for types in pool.groups() if len(types) > 1)
    (finding,) = (each for each in reviewed(platform, selecting(second.name)).findings if each.severity == "error")
    assert f"only by its first type, {first.name}" in finding.message
