"""What RAPIDS records about each task in the event log, and the settings that would help the next run."""

import re

from sparkeks.features.feature import GpuUsage, Remedy
from sparkeks.features.rapids.settings import PLUGIN, SPILL, SPILL_MIB
from sparkeks.spec.logged import OVERHEAD, LoggedConf, size_text

# The accumulators of GpuTaskMetrics.scala, which has existed since 23.04, and the total that each one adds to.
# A task lists only those that are not zero.
_TOTALS = {
    b"gpuSemaphoreWait": "wait_ms",
    b"gpuRetryCount": "retries",
    b"gpuSplitAndRetryCount": "split_retries",
    b"gpuRetryBlockTime": "retry_ms",
    b"gpuRetryComputationTime": "retry_ms",
    b"gpuSpillBlockTime": "spill_ms",  # these two until 23.10
    b"gpuReadSpillTime": "spill_ms",
    b"gpuSpillToHostTime": "spill_ms",  # these four since 23.12
    b"gpuSpillToDiskTime": "spill_ms",
    b"gpuReadSpillFromHostTime": "spill_ms",
    b"gpuReadSpillFromDiskTime": "spill_ms",
    b"gpuSpillToHostBytes": "spill_host_bytes",  # these two since 26.02
    b"gpuSpillToDiskBytes": "spill_disk_bytes",
}
_PEAK_MEMORY, _PEAK_TASKS = b"gpuMaxDeviceMemoryBytes", b"gpuMaxConcurrentGpuTasks"  # since 24.10 and 25.10
# A time is `01:02:03.456`. A size is a bare number until 25.04, and then `1.50GB (1610612736 bytes)`.
_UPDATE = re.compile(
    rb'"(gpu[A-Za-z]+)", ?"Update": ?"?(?:(\d{1,9}):(\d\d):(\d\d)\.(\d{3})|(?:[^"(]{1,20} \()?(\d{1,19}))'
)

_CONCURRENT = "spark.rapids.sql.concurrentGpuTasks"
# Since 25.06 the setting above is only where each stage starts, unless this one is false.
_ADAPTIVE = "spark.rapids.sql.concurrentGpuTasks.dynamic"
_BATCH = "spark.rapids.sql.batchSizeBytes"
_FRACTIONS = ("spark.rapids.memory.gpu.allocFraction", "spark.rapids.memory.gpu.maxAllocFraction")
_FILE_SPLIT, _PARTITIONS = "spark.sql.files.maxPartitionBytes", "spark.sql.shuffle.partitions"
# The most tasks at a time that RAPIDS starts with by itself.
_MOST_CONCURRENT = 4


class Usage(GpuUsage):
    peak_tasks = 0

    def is_on(self) -> bool:
        loaded = PLUGIN in self.conf.get("spark.plugins", "") and self.conf.flag("spark.rapids.sql.enabled", True)
        return loaded and self.conf.text("spark.rapids.sql.mode") != "explainonly"

    def add(self, accumulators: memoryview, memory_spill_bytes: int, disk_spill_bytes: int) -> None:
        task = {
            name: int(number) if number else ((int(hours) * 60 + int(minutes)) * 60 + int(seconds)) * 1000 + int(ms)
            for name, hours, minutes, seconds, ms, number in _UPDATE.findall(accumulators)
        }
        if not task:
            return
        self.recorded = True
        # RAPIDS also adds its spill to Spark's metrics, which are the only source before 26.02.
        if b"gpuSpillToHostTime" in task or b"gpuSpillBlockTime" in task:
            task.setdefault(b"gpuSpillToHostBytes", memory_spill_bytes)
        if b"gpuSpillToDiskTime" in task or b"gpuSpillBlockTime" in task:
            task.setdefault(b"gpuSpillToDiskBytes", disk_spill_bytes)
        self.spilled_to_disk |= bool(task.get(b"gpuSpillToDiskTime") or task.get(b"gpuSpillToDiskBytes"))
        self.peak_memory_bytes = max(self.peak_memory_bytes, task.get(_PEAK_MEMORY, 0))
        self.peak_tasks = max(self.peak_tasks, task.get(_PEAK_TASKS, 0))
        for name in task.keys() & _TOTALS.keys():
            self.totals[_TOTALS[name]] += task[name]

    def after_failures(self, read_shuffle: bool, last_resort: str) -> list[Remedy]:
        smaller = _smaller_tasks(self.conf, read_shuffle)
        if whole := _whole_gpu(self.conf):
            return [whole, smaller]
        return [_less_at_once(self.conf, self.peak_tasks), smaller, ({}, last_resort)]

    def for_memory(self, heap_mib: int) -> list[Remedy]:
        first = _whole_gpu(self.conf) or _less_at_once(self.conf, self.peak_tasks)
        return [first, _larger_spill_store(self.conf, heap_mib)] if self.spilled_to_disk else [first]

    def for_waiting(self) -> Remedy | None:
        """Return None if RAPIDS chooses the number of tasks itself, or if the job has fixed it on purpose."""
        tasks = int(self.conf.number(_CONCURRENT, _MOST_CONCURRENT))
        if max(tasks, self.peak_tasks) >= _MOST_CONCURRENT or not self.conf.flag(_ADAPTIVE, True):
            return None
        return {_CONCURRENT: str(tasks + 1)}, f"no GPU ran short of memory, so let {tasks + 1} tasks use each at a time"


def _whole_gpu(conf: LoggedConf) -> Remedy | None:
    key = min(_FRACTIONS, key=lambda key: conf.number(key, 1))
    if (fraction := conf.number(key, 1)) > 0.8:
        return None
    settings = {key: "1" for key in _FRACTIONS if key in conf}
    return settings, f"{key} lets RAPIDS use only {fraction:.0%} of the GPU's memory, so raise it to 1"


def _less_at_once(conf: LoggedConf, peak_tasks: int) -> Remedy:
    if (tasks := int(peak_tasks or conf.number(_CONCURRENT, 2))) > 1:
        reason = f"run {tasks // 2} instead of {tasks} tasks on a GPU at a time, so that each has more of its memory"
        return {_CONCURRENT: str(tasks // 2), _ADAPTIVE: "false"}, reason
    batch = max(conf.mib(_BATCH, 1024, "b") // 2, 1)
    return {_BATCH: size_text(batch)}, "only one task uses a GPU at a time, so halve the size of its batches"


def _smaller_tasks(conf: LoggedConf, read_shuffle: bool) -> Remedy:
    if read_shuffle:
        partitions = 2 * int(conf.number(_PARTITIONS, 200))
        return {_PARTITIONS: str(partitions)}, "the failed tasks read a shuffle, so split it into more partitions"
    split = min(max(conf.mib(_FILE_SPLIT, 128, "b") // 2, 1), 512)
    return {_FILE_SPLIT: size_text(split)}, "the failed tasks read files, so give each task less input"


def _larger_spill_store(conf: LoggedConf, heap_mib: int) -> Remedy:
    """The store lives in the memory overhead, which must grow with it."""
    store = conf.mib(SPILL, 0, "b") or SPILL_MIB
    settings = {SPILL: size_text(2 * store), OVERHEAD: size_text(max(conf.overhead_mib(heap_mib), 2 * store) + store)}
    return settings, "data spilled from the GPU did not fit in host memory and went to disk, so double that memory"
