"""Executors whose own code uses the GPU: their tasks, their size, their nodes and their image."""

from dataclasses import replace

import pytest

from sparkeks.base import names
from sparkeks.base.sizes import quantity_mib
from sparkeks.model.settings import Settings
from tests.jobs.support import GPU, RAPIDS, codes, conf, flagged, reviewed, spec_of

UNSIZED = {"executor": {"cores": None, "memory": None}}
SHARE = "spark.task.resource.gpu.amount"
SHM = "spark.kubernetes.executor.volumes.emptyDir.sparkeks-shm."


def model_job(platform, *patches, **flags):
    return flagged(platform, UNSIZED, *patches, **{"gpu": True, "engine": "spark"} | flags)


def executor_nodes(result):
    return [(each.instance_type, each.count) for each in result.nodes if each.role == "executor"]


@pytest.mark.parametrize(("tasks", "share"), [(None, 1), (2, 0.5), (4, 0.25)])
def test_a_gpu_runs_one_task_unless_the_job_says_otherwise(dev, tasks, share):
    result = model_job(dev, tasks_per_gpu=tasks)
    settings = spec_of(result)["sparkConf"]
    assert codes(result) == []
    assert float(settings[SHARE]) == share
    assert "spark.plugins" not in settings
    assert spec_of(result)["executor"]["cores"] // int(settings.get("spark.task.cpus", 1)) == (tasks or 1)


def test_a_manifest_that_only_asks_for_a_gpu_keeps_its_settings_and_is_warned(dev):
    result = reviewed(dev, GPU, "executor: {cores: 4}")
    settings = spec_of(result)["sparkConf"]
    assert (codes(result), float(settings[SHARE])) == (["tasks-per-gpu"], 0.25)
    assert not any(key.startswith(SHM) for key in settings)
    assert (
        codes(reviewed(dev, GPU, "executor: {cores: 4}, metadata: {annotations: {sparkeks/tasks-per-gpu: '1'}}")) == []
    )


def test_most_memory_is_outside_the_heap_and_holds_the_shared_memory(dev):
    result = model_job(dev)
    executor, settings = spec_of(result)["executor"], spec_of(result)["sparkConf"]
    heap, overhead = (int(executor[key].removesuffix("m")) for key in ("memory", "memoryOverhead"))
    assert overhead > 2 * heap
    assert (settings[SHM + "mount.path"], settings[SHM + "options.medium"]) == ("/dev/shm", "Memory")
    assert 1024 <= quantity_mib(settings[SHM + "options.sizeLimit"]) < overhead
    assert result.executor.memory_mib == heap + overhead


@pytest.mark.parametrize("executors", [1, 2, 4])
def test_executors_take_the_cheapest_node_with_a_gpu(dev, executors):
    assert executor_nodes(model_job(dev, executors=executors)) == [("g6.xlarge", executors)]


def test_two_small_nodes_are_chosen_over_a_large_one_for_rapids_too(dev):
    for size in (UNSIZED, "executor: {cores: 4, memory: 8g}"):
        ((kind, count),) = executor_nodes(reviewed(dev, RAPIDS, size))
        assert (count, kind.endswith("12xlarge")) == (2, False)


def test_a_job_that_selects_a_large_node_gets_it(dev):
    large = {"executor": {"nodeSelector": {names.INSTANCE_TYPE_LABEL: "g6.12xlarge"}}}
    assert executor_nodes(model_job(dev, large)) == [("g6.12xlarge", 1)]


@pytest.mark.parametrize(
    ("flags", "family"),
    [
        ({"gpu_memory": "24g"}, "g6"),
        ({"gpu_memory": "40GB"}, "g6e"),
        ({"gpu_memory": "48"}, "g6e"),
        ({"gpu_model": "A10G"}, "g5"),
        ({"gpu_model": "NVIDIA L40S"}, "g6e"),
        ({"gpu_model": "a10g, l40s", "gpu_memory": "32Gi"}, "g6e"),
    ],
)
def test_gpu_memory_and_model_choose_the_instance_types(dev, flags, family):
    assert executor_nodes(model_job(dev, **flags)) == [(f"{family}.xlarge", 2)]


@pytest.mark.parametrize("flags", [{"gpu_memory": "80g"}, {"gpu_model": "H100"}])
def test_a_gpu_that_no_pool_has_is_one_error_with_the_choices(dev, flags):
    (finding,) = (each for each in model_job(dev, **flags).findings if each.severity == "error")
    assert finding.code == "gpu-choice"
    assert "L40S (48 GB)" in finding.fix


def test_a_size_that_is_none_and_a_wish_without_a_gpu_are_refused(dev):
    assert codes(model_job(dev, gpu_memory="lots")) == ["bad-value"]
    assert codes(flagged(dev, tasks_per_gpu=2)) == ["no-gpu"]


def test_the_gpu_image_is_used_only_where_it_has_packages_to_offer(stacks, dev):
    settings = stacks["dev"].settings.model_dump(by_alias=True, exclude_unset=True)
    with_torch = Settings.model_validate(settings | {"image": {"gpuPythonPackages": ["torch"]}})
    platform = replace(stacks["dev"], settings=with_torch).offline_platform()
    inference = "mainApplicationFile: local:///opt/sparkeks/examples/inference.py"
    had, lacked = model_job(platform, inference), model_job(dev, inference)
    assert (spec_of(had)["image"], codes(had)) == (platform.images.gpu, [])
    assert (spec_of(lacked)["image"], codes(lacked)) == (dev.images.cpu, ["gpu-libraries"])
    assert spec_of(reviewed(platform))["image"] == platform.images.cpu


def test_a_model_that_would_share_its_gpu_with_rapids_is_warned(dev):
    result = flagged(dev, UNSIZED, "mainApplicationFile: local:///opt/sparkeks/examples/inference.py", gpu_memory="40g")
    assert any("--engine spark" in each.fix for each in result.findings if each.code == "gpu-libraries")


def test_rapids_on_spot_gets_a_shuffle_manager_that_can_migrate(dev):
    on_demand = {"executor": {"nodeSelector": {"karpenter.sh/capacity-type": "on-demand"}}}
    assert spec_of(reviewed(dev, RAPIDS))["sparkConf"]["spark.shuffle.manager"] == "sort"
    assert "spark.shuffle.manager" not in spec_of(reviewed(dev, RAPIDS, on_demand))["sparkConf"]
    shim = "spark" + spec_of(reviewed(dev, RAPIDS))["sparkVersion"].replace(".", "")
    own = conf(shuffle_manager=f"com.nvidia.spark.rapids.{shim}.RapidsShuffleManager")
    assert "shuffle-migration" in codes(reviewed(dev, RAPIDS, own))
    assert "shuffle-migration" not in codes(reviewed(dev, RAPIDS, own, on_demand))
