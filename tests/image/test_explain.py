import pytest

from sparkeks.base.findings import UserError
from sparkeks.run.local import explain
from sparkeks.toolchain import java

# The first plans are from RAPIDS 26.08.1, with long expressions shortened.
PLANS = """
*Exec <ProjectExec> will run on GPU
  *Expression <Alias> regexp_replace(...) AS r#11 will run on GPU
    ^Expression <RegExpReplace> regexp_replace(...) will run on GPU via CPU bridge because Positive lookbehind groups \
are not supported near index 0
      ^Expression <Cast> cast(id#0L as string) will run on GPU via CPU bridge because it avoids excess CPU and GPU \
transfers
  *Exec <RangeExec> will run on GPU

! <RDDScanExec> cannot run on GPU because GPU does not currently support the operator class RDDScanExec
  @Expression <AttributeReference> a#10 could run on GPU

!Exec <FilterExec> cannot run on GPU because not all expressions can be replaced
  !Expression <Cast> cast(a#1) cannot run on GPU because a#1 has an unsupported type
  !Expression <Cast> cast(a#7L) cannot run on GPU because a#7L has an unsupported type
  #Exec <SortExec> could run on GPU but is going to be removed because replacing sortMergeJoin with shuffleHashJoin
"""


def test_lists_each_cause_once_and_not_what_merely_follows_from_it():
    found = explain.read_plans(PLANS.splitlines())
    assert (found.on_gpu, found.on_cpu) == (2, 2)
    assert found.refusals == {
        ("RegExpReplace, inside a GPU operator", "Positive lookbehind groups are not supported near index 0"): 1,
        ("RDDScanExec", "GPU does not currently support the operator class RDDScanExec"): 1,
        ("Cast", "a has an unsupported type"): 2,
    }
    assert "2 of 4 SQL operators" in explain.describe(found)
    assert "Cast (2 times)" in explain.describe(found)


def test_a_job_without_sql_is_told_that_it_gains_nothing():
    assert "would not use a GPU" in explain.describe(explain.read_plans([]))


@pytest.fixture
def cache(shell, monkeypatch):
    monkeypatch.setattr(java, "maven", lambda: shell.bin / "mvn")
    monkeypatch.setattr(java, "variables", lambda: {"PATH": str(shell.bin)})
    monkeypatch.setenv("SPARKEKS_CACHE", str(shell.folder / "cache"))
    monkeypatch.setattr(explain.platform, "machine", lambda: "x86_64")
    return shell.folder / "cache"


def test_the_jar_is_fetched_once_and_only_when_whole(shell, cache):
    write = 'for a; do [[ $a != -Djars.dir=* ]] || echo jar >"${a#*=}/rapids-4-spark_2.13-26.08.1.jar"; done'
    shell.script("mvn", f"{write}; echo '[ERROR] Connection reset'; exit 1")
    with pytest.raises(UserError, match="Connection reset"):
        explain.rapids_jar(print)
    assert list(cache.rglob("*.jar")) == []
    shell.script("mvn", write)
    assert [explain.rapids_jar(print)] == [explain.rapids_jar(print)] == list(cache.rglob("*.jar"))
    assert len(shell.calls("mvn")) == 2
