"""How a run used its GPUs, through the SQL engine or through the job's own code, and what to change about that."""

import re
from dataclasses import dataclass, field

from sparkeks.base.sizes import GIB
from sparkeks.features import ENGINES, FEATURES
from sparkeks.features.feature import Remedy
from sparkeks.report import events
from sparkeks.spec.logged import LoggedConf


def _signs(code: str) -> str:
    """Return a pattern for a failed task's exception, from the cause that `doctor` knows by this code."""
    signs = (sign for feature in FEATURES for cause in feature.causes if cause.code == code for sign in cause.signs)
    return "|".join(re.escape(sign).replace(r"\*", ".*") for sign in signs)


_USAGE = next(engine.gpu_usage for engine in ENGINES.values() if engine.gpu_usage)
# After the plugin's own signs come those of PyTorch, TensorFlow, CuPy and XGBoost.
GPU_MEMORY_SIGNS = (
    rf"{_signs('gpu-out-of-memory')}|CUDA (?:error: )?out of memory|ResourceExhaustedError"
    r"|OOM when allocating tensor|cupy\.cuda\.memory\.OutOfMemoryError|cudaErrorMemoryAllocation"
)
HOST_MEMORY_SIGNS = _signs("gpu-host-memory")
# Rules of thumb, as shares of task time. Some waiting is normal, since there are more tasks than fit on a GPU.
_STRAINED, _QUEUING, _SATURATED = 0.1, 0.25, 0.5
_LEAST_TASK_MS = 60_000


@dataclass(frozen=True)
class Tuning:
    reasons: list[str]
    conf: dict[str, str] = field(default_factory=dict)
    cores: int | None = None
    tasks_per_gpu: int | None = None


@dataclass(frozen=True)
class GpuMetrics:
    """The GPU engine's metrics, summed over the run's tasks."""

    wait_s: float  # for a turn on the GPU
    wait_share: float  # of task time
    retries: int  # of an operation that ran out of GPU memory
    split_retries: int  # of those that had to split their input first
    retry_s: float
    spill_host_bytes: int
    spill_disk_bytes: int | None  # None where data went to disk and the log does not say how much
    spill_s: float  # writing spilled data and reading it back
    peak_memory_bytes: int | None


@dataclass(frozen=True)
class GpuUse:
    runs_sql: bool  # false where the GPUs are only for the job's own code
    per_executor: int | None
    tasks_per_gpu: int | None  # the most that Spark schedules at a time
    metrics: GpuMetrics | None
    advice: Tuning | None


def tasks_on(gpus: float, per_task: float) -> int:
    """Return how many tasks Spark runs on that many GPUs, or 0 if tasks ask for none and the GPUs set no limit."""
    if per_task < 1e-6:
        return 0
    return int(gpus // per_task) if per_task >= 1 else int(gpus) * int(1 / per_task + 1e-9)


class Gpus:
    """Collects what the events of a run say about its GPUs."""

    def __init__(self, conf: LoggedConf) -> None:
        self.runs_sql = self._set_in_code = False
        self.per_executor = self.tasks_per_gpu = 0
        self._usage, self._task_ms = _USAGE(conf), 0

    def configure(self) -> None:
        """Call this once the run's settings are known."""
        self.runs_sql |= self._usage.is_on()

    def request(self, profile: int, gpus: float, slots_by_gpu: int, slots_by_cores: float) -> None:
        """Take a resource profile with GPUs. The last one counts, since a job adds one for its GPU stages."""
        self.per_executor, self._set_in_code = max(int(gpus), 1), profile != 0
        slots = min(filter(None, (slots_by_gpu, int(slots_by_cores))), default=0)
        self.tasks_per_gpu = max(slots // self.per_executor, 1) if slots else 0

    def add(self, task: events.TaskEnd, metrics: events.TaskMetrics) -> None:
        self._task_ms += metrics.executor_run_time
        # A task that ends after its stage was cancelled has its accumulators only in the reason for its end.
        listed, in_reason = task.task_info.accumulables, task.task_end_reason.accumulator_updates
        accumulators = listed if len(listed) > len("[]") else in_reason
        self._usage.add(memoryview(accumulators), metrics.memory_bytes_spilled, metrics.disk_bytes_spilled)

    @property
    def spill_bytes(self) -> tuple[int, int]:
        """The parts of Spark's memory spill and disk spill that came from the GPU and not from the heap."""
        return self._usage.totals["spill_host_bytes"], self._usage.totals["spill_disk_bytes"]

    def use(self, advice: Tuning | None) -> GpuUse | None:
        if not (self.runs_sql or self.per_executor):
            return None
        totals = self._usage.totals
        metrics = GpuMetrics(
            wait_s=totals["wait_ms"] / 1000,
            wait_share=round(self._share("wait_ms"), 4),
            retries=totals["retries"],
            split_retries=totals["split_retries"],
            retry_s=totals["retry_ms"] / 1000,
            spill_host_bytes=totals["spill_host_bytes"],
            spill_disk_bytes=totals["spill_disk_bytes"] or (None if self._usage.spilled_to_disk else 0),
            spill_s=totals["spill_ms"] / 1000,
            peak_memory_bytes=self._usage.peak_memory_bytes or None,
        )
        recorded = metrics if self._usage.recorded else None
        return GpuUse(self.runs_sql, self.per_executor or None, self.tasks_per_gpu or None, recorded, advice)

    def after_failures(self, read_shuffle: bool) -> Tuning:
        """Return the advice for a run whose tasks failed for lack of GPU memory."""
        problem = "tasks failed because the GPU ran out of memory"
        larger = "80g" if self._usage.peak_memory_bytes > 30 * GIB else "40g"
        last_resort = f"if that is not enough, ask for a GPU with more memory, such as --gpu-memory {larger}"
        if not self.runs_sql:
            if self.tasks_per_gpu > 1:
                reason = f"{self.tasks_per_gpu} tasks shared each GPU, and each loads its own model and data onto it"
                if self._set_in_code:
                    return Tuning([problem, reason, "give each task more of the GPU in the stage's resource profile"])
                return Tuning([problem, reason], tasks_per_gpu=self.tasks_per_gpu // 2)
            return Tuning([problem, "use smaller batches or a smaller model in the job's code", last_resort])
        return _tuning(problem, *self._usage.after_failures(read_shuffle, last_resort))

    def for_memory(self, heap_mib: int) -> Tuning | None:
        """Return the advice for a run that GPU memory slowed down."""
        # A task can spill while it waits to retry, so the two times overlap.
        lost = max(self._share("retry_ms"), self._share("spill_ms"))
        if lost < _STRAINED or self._task_ms < _LEAST_TASK_MS:
            return None
        remedies = self._usage.for_memory(heap_mib)
        return _tuning(f"GPU memory ran short, and tasks lost {lost:.0%} of their time to retries or spill", *remedies)

    def for_waiting(self, cores: int) -> Tuning | None:
        waiting, totals = self._share("wait_ms"), self._usage.totals
        if waiting < _QUEUING or self._task_ms < _LEAST_TASK_MS:
            return None
        problem = f"tasks spent {waiting:.0%} of their time waiting for the GPU"
        strained = any(totals[name] for name in ("retries", "split_retries", "spill_host_bytes"))
        if not strained and (more := self._usage.for_waiting()):
            return _tuning(problem, more)
        if waiting < _SATURATED or cores < 4:
            return None
        reason = "the GPU is the bottleneck, so half the cores should be about as fast; to go faster, add executors"
        return Tuning([problem, reason], cores=cores // 2)

    def _share(self, total: str) -> float:
        return min(self._usage.totals[total] / self._task_ms, 1) if self._task_ms > 0 else 0


def _tuning(problem: str, *remedies: Remedy) -> Tuning:
    conf = {key: value for settings, _ in remedies for key, value in settings.items()}
    return Tuning([problem, *(reason for _, reason in remedies)], conf)
