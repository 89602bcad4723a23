import pytest

from sparkeks.model.runtime import LATEST_RUNTIME, RUNTIMES
from tests.e2e.conformance.compare import OWN_CASES, differences, jars_with_slf4j, outcomes, sparks_cases
from tests.java import junit

pytestmark = pytest.mark.parametrize("line", [line for line in RUNTIMES if line != LATEST_RUNTIME.line])


def test_the_junit_tests_pass(line, tmp_path):
    junit.check(line, tmp_path)


def test_hive_ddl_partitions_and_the_dataframe_writer(line, tmp_path_factory):
    assert differences(*outcomes(line, OWN_CASES, tmp_path_factory)) == {}


def test_sparks_own_sql_tests(line, upstream, tmp_path_factory):
    assert differences(*outcomes(line, sparks_cases(upstream), tmp_path_factory)) == {}


def test_no_jar_of_ours_can_silence_sparks_log(line):
    assert jars_with_slf4j(line) == []
