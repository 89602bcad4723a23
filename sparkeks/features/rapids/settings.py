"""When a job uses RAPIDS, and the settings and host memory that it then gets."""

from sparkeks.spec import pods
from sparkeks.spec.draft import Draft
from sparkeks.spec.view import JobView

PLUGIN = "com.nvidia.spark.SQLPlugin"
KRYO_REGISTRATOR = "com.nvidia.spark.rapids.GpuKryoRegistrator"
PINNED = "spark.rapids.memory.pinnedPool.size"
SPILL = "spark.rapids.memory.host.spillStorageSize"
# On Spark 4, RAPIDS installs its own shuffle manager unless the job names one, and that cannot migrate blocks.
MIGRATION = {"spark.shuffle.manager": "sort"}
# What RAPIDS keeps outside the heap: its pinned pool, its spill store, and the least for native code.
PINNED_MIB = 2048
SPILL_MIB = 2048
NATIVE_MIB = 2048

# What RAPIDS runs on the GPU by default, although its results differ from Spark's.
# Source: the compatibility page and the list of advanced settings of release 26.08.
_INEXACT_SWITCHES = (
    # round and bround of floats, upper, lower, initcap, translate, approx_percentile and set operations on arrays.
    "incompatibleOps",
    # Sums and averages of floats, which differ from run to run.
    "variableFloatAgg",
    "improvedFloatOps",
    "castDecimalToFloat",
    "castFloatToDecimal",
    "castFloatToIntegralTypes",
    "castFloatToString",
    "castStringToFloat",
    "formatNumberFloat",
    # Word boundaries and line anchors match other places.
    "regexp",
    # Bounds that overflow.
    "window.range.int",
    "window.range.long",
    # Escaped quotes, time zones, invalid dates and floats.
    "format.csv.read",
    "format.json.read",
    "format.hive.text.read.decimal",
    "format.hive.text.read.double",
    "format.hive.text.read.float",
    # Old dates and timestamps, in both directions.
    "format.orc",
)
_INEXACT_EXPRESSIONS = (
    # Floats and repeated keys in JSON, and a URL's query key that is not a literal.
    *("GetJsonObject", "JsonToStructs", "JsonTuple", "ParseUrl"),
    # The last digits.
    *("StddevPop", "StddevSamp", "VariancePop", "VarianceSamp"),
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Cot", "Sin", "Sinh", "Tan", "Tanh"),
    *("Cbrt", "Exp", "Expm1", "Hypot", "Log", "Log10", "Log1p", "Log2", "Logarithm", "Pow"),
)
EXACT_RESULTS = {
    **{f"spark.rapids.sql.{name}.enabled": "false" for name in _INEXACT_SWITCHES},
    **{f"spark.rapids.sql.expression.{name}": "false" for name in _INEXACT_EXPRESSIONS},
}


def is_loaded(job: JobView) -> bool:
    return PLUGIN in job.listed("spark.plugins")


def is_running(job: JobView) -> bool:
    return is_loaded(job) and job.text("spark.rapids.sql.mode").lower() != "explainonly"


def uses_kryo(job: JobView) -> bool:
    return job.text("spark.serializer").endswith("KryoSerializer")


def host_pools_mib(job: JobView) -> tuple[int, int]:
    """Return the pinned pool and the spill store, which live in the memory overhead."""
    spill = SPILL_MIB if job.text(SPILL) == "-1" else job.mib(SPILL, SPILL_MIB, "b")
    return job.mib(PINNED, PINNED_MIB, "b"), spill


def overhead_mib(job: JobView, heap: int, without: int) -> int:
    if not is_running(job) or pods.sets_overhead(job):
        return without
    return sum(host_pools_mib(job)) + max(without, NATIVE_MIB)


def complete(draft: Draft) -> None:
    draft.defaults(EXACT_RESULTS)
    if uses_kryo(draft):
        draft.default("spark.kryo.registrator", KRYO_REGISTRATOR)


def size_pools(draft: Draft) -> None:
    """An overhead that the job chose itself may be small, and the pools must still fit in it."""
    if is_running(draft) and pods.gpus(draft, "executor"):
        overhead = pods.overhead_mib(draft, "executor", pods.heap_mib(draft, "executor"))
        draft.default(PINNED, f"{min(PINNED_MIB, overhead // 3)}m")
        draft.default(SPILL, f"{min(SPILL_MIB, overhead // 3)}m")
