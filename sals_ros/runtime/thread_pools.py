"""The configuration of the libraries' thread pools, in processes that share the cores with others."""

import os


def disable_spin_waiting() -> None:
    """Make idle threads of torch (OpenMP) and NumPy (OpenBLAS) sleep. Call it before either is imported.

    A spinning thread occupies the core that the thread it waits for needs, which slows torch tenfold on a busy CPU.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # the minimum, as the exponent of a cycle count
