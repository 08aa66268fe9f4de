import os
import subprocess
import sys

import pytest

from explorer.compute.jit import compile_kernel


def test_a_kernel_runs_without_a_cache_directory():
    # Numba has no cache directory for a function that has no source file.
    assert compile_kernel()(eval("lambda value: value + 1"))(2) == 3


@pytest.mark.parametrize(
    ("settings", "register_bytes"),
    [
        ({"NUMBA_CPU_NAME": "generic"}, 16),
        ({"NUMBA_ENABLE_AVX": "0"}, 16),
        ({"NUMBA_CPU_FEATURES": "+avx,+avx2,-avx512f"}, 32),
        ({"NUMBA_CPU_FEATURES": "+avx,+avx2,+avx512f"}, 64),
    ],
)
def test_the_register_width_follows_numbas_target_and_not_the_host(settings, register_bytes):
    program = "from explorer.compute.simd.lanes import REGISTER_BYTES; print(REGISTER_BYTES)"
    assert int(subprocess.check_output([sys.executable, "-c", program], env=os.environ | settings)) == register_bytes
