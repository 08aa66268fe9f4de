import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from explorer.compute.threads import split_into_blocks, thread_map


@given(total=st.integers(0, 3000), max_size=st.integers(1, 500), multiple=st.sampled_from([1, 4, 16]))
def test_blocks_cover_the_range_once(total, max_size, multiple):
    spans = split_into_blocks(total, max_size, multiple)
    assert [index for span in spans for index in range(total)[span]] == list(range(total))
    assert all(span.start % multiple == 0 and span.stop - span.start < max_size + multiple for span in spans)


def test_nested_work_keeps_its_order_and_blas_its_threads():
    before = threadpool_info()
    products = thread_map(lambda row: thread_map(lambda column: row * column, range(5)), range(40))
    assert products == [[row * column for column in range(5)] for row in range(40)]
    assert threadpool_info() == before


def test_the_earliest_failure_is_the_one_raised():
    def fail_from_seven(number):
        if number >= 7:
            raise KeyError(number)

    with pytest.raises(KeyError, match="7"):
        thread_map(fail_from_seven, range(100))
