"""Wall-clock timing."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping

type Job = Callable[[], object]


def measure_seconds(job: Job, call_count: int = 1) -> float:
    """Return the mean duration of `call_count` consecutive calls."""
    start_time = time.perf_counter()
    for _ in range(call_count):
        job()
    return (time.perf_counter() - start_time) / call_count


def measure_median_ms(jobs: Iterable[Job]) -> float:
    return 1e3 * statistics.median(map(measure_seconds, jobs))


def measure_interleaved_ms(jobs: Mapping[str, Job], round_count: int, call_count: int = 1) -> dict[str, float]:
    """Return each job's median time per call, after one warm-up round. Interleaving spreads system load evenly."""
    durations: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(1 + round_count):
        for name, job in jobs.items():
            durations[name].append(measure_seconds(job, call_count))
    return {name: 1e3 * statistics.median(seconds[1:]) for name, seconds in durations.items()}
