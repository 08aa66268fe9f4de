"""Measuring what a function allocates."""

import tracemalloc


def with_peak_bytes(work):
    """The result of ``work``, and the most memory that it held at once beyond its input."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
