"""RAPIDS leaves to the CPU what it would compute differently. Its explain mode shows that without a GPU."""

import pytest

from sparkeks.features.rapids.settings import EXACT_RESULTS, PLUGIN

# This one chooses between two algorithms on the GPU, which no plan shows.
ON_THE_GPU_EITHER_WAY = {"spark.rapids.sql.improvedFloatOps.enabled"}


@pytest.fixture(scope="module")
def found(run_job):
    return run_job("4.1", "rapids", f"sparkConf: {{spark.plugins: {PLUGIN}, spark.rapids.sql.mode: explainOnly}}")


@pytest.mark.parametrize("setting", sorted(EXACT_RESULTS.keys() - ON_THE_GPU_EITHER_WAY))
def test_each_setting_is_a_reason_for_an_operation_to_leave_the_gpu(found, setting):
    assert setting in str(found[setting]["by_default"])
    assert setting not in str(found[setting]["turned_on"])


def test_exact_operations_stay_on_the_gpu(found):
    assert found["exact"] == []
