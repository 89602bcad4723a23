"""The same statements give the same rows, errors and files as on stock Spark with Hive support."""

import pytest

from sparkeks.model.runtime import LATEST_RUNTIME
from tests.e2e.catalog import sides
from tests.e2e.conformance.compare import OWN_CASES, differences, jars_with_slf4j, outcomes, sparks_cases

LINE = LATEST_RUNTIME.line


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return outcomes(LINE, OWN_CASES, tmp_path_factory, of=(sides.stock, sides.completed, sides.local))


def test_hive_ddl_partitions_and_the_dataframe_writer(own):
    stock, completed, _ = own
    assert differences(stock, completed) == {}


def test_a_local_run_gives_the_same_answers(own):
    stock, _, local = own
    assert differences(stock, local) == {}


def test_sparks_own_sql_tests(upstream, tmp_path_factory):
    assert differences(*outcomes(LINE, sparks_cases(upstream), tmp_path_factory)) == {}


def test_no_jar_of_ours_can_silence_sparks_log():
    assert jars_with_slf4j(LINE) == []
