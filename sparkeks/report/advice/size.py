"""The size of a job's executors, and the flags that ask for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sparkeks.spec.logged import size_text

INSTANCES = "spark.executor.instances"
CPU_REQUEST = "spark.kubernetes.executor.request.cores"


@dataclass(frozen=True)
class Size:
    executors: int  # with dynamic allocation, the most at once
    cores: int
    memory_mib: int  # of heap
    dynamic: bool = False
    millicores: int | None = None  # the pod's CPU request, where that differs from `cores`
    # The rest is set only where it should change.
    tasks_per_gpu: int | None = None
    conf: dict[str, str] = field(default_factory=dict)

    def setting(self, conf: Mapping[str, str]) -> "Size":
        return replace(self, conf={**self.conf, **conf})

    def flags(self) -> str:
        # --cores alone would request whole CPUs, and then fewer executors may fit on a node.
        conf = ({CPU_REQUEST: f"{self.millicores}m"} if self.millicores else {}) | self.conf
        # With dynamic allocation, --executors is only the number to start with.
        executors = conf.pop(INSTANCES, None) if self.dynamic else self.executors
        words = [f"--executors {executors}"] if executors else []
        words.append(f"--cores {self.cores} --memory {size_text(self.memory_mib)}")
        return " ".join(words + setting_flags(self.tasks_per_gpu, conf))


def setting_flags(tasks_per_gpu: int | None, conf: Mapping[str, str]) -> list[str]:
    words = [f"--tasks-per-gpu {tasks_per_gpu}"] if tasks_per_gpu else []
    return words + [f"--conf {key}={value}" for key, value in conf.items()]


# A better size, and a sentence that says why.
Change = tuple[Size, str]
