"""How many cores were busy over time, in a fixed amount of memory."""

from itertools import accumulate

SLICES = 512


class Timeline:
    """Busy cores in each slice of time. Slices start at 10 ms, and double whenever the run outgrows them."""

    def __init__(self) -> None:
        self.slice_ms = 10
        self._core_ms = [0.0] * SLICES
        # Cores that begin or cease to fill whole slices, so that a long task costs no more than a short one.
        self._steps = [0.0] * SLICES

    def add(self, start_ms: int, end_ms: int, cores: float) -> None:
        """Record cores as busy between two times, which count from the start of the run."""
        start_ms = max(start_ms, 0)
        if end_ms <= start_ms:
            return
        self.reach(end_ms)
        first, last = start_ms // self.slice_ms, end_ms // self.slice_ms
        self._core_ms[first] -= cores * (start_ms % self.slice_ms)
        self._core_ms[last] += cores * (end_ms % self.slice_ms)
        self._steps[first] += cores
        self._steps[last] -= cores

    def reach(self, end_ms: int) -> None:
        while end_ms >= self.slice_ms * SLICES:
            whole = [cores * self.slice_ms for cores in self._cores()]
            self._core_ms = [a + b for a, b in zip(whole[::2], whole[1::2], strict=True)] + [0.0] * (SLICES // 2)
            self._steps = [0.0] * SLICES
            self.slice_ms *= 2

    def busy_cores(self, end_ms: int) -> list[float]:
        """Return the mean number of busy cores in each slice up to `end_ms`."""
        self.reach(end_ms)
        return self._cores()[: end_ms // self.slice_ms + 1]

    def _cores(self) -> list[float]:
        return [
            whole + part / self.slice_ms for whole, part in zip(accumulate(self._steps), self._core_ms, strict=True)
        ]
