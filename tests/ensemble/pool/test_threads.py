import threading
import warnings

import pytest
from joblib import parallel_config
from threadpoolctl import threadpool_info, threadpool_limits

from ensemble import response_matrix
from ensemble.pool.members import built_in_settings


def blas_threads():
    return {i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas"}


def test_threads_that_leave_out_of_turn_change_nothing():
    entered, leave = threading.Event(), threading.Event()

    def work():
        with built_in_settings():
            entered.set()
            leave.wait()
            warnings.warn("hidden", stacklevel=1)

    worker = threading.Thread(target=work)
    with threadpool_limits(2, "blas"), pytest.warns(UserWarning) as caught:
        filters, threads = list(warnings.filters), blas_threads()
        try:
            with built_in_settings():
                worker.start()
                entered.wait()
                assert blas_threads() == {1}
            warnings.warn("shown", stacklevel=1)
        finally:
            leave.set()
            worker.join()
        assert (warnings.filters, blas_threads()) == (filters, threads)
    assert [str(warning.message) for warning in caught] == ["shown"]


def test_training_in_threads_leaves_the_warning_filters(data):
    filters = list(warnings.filters)
    with parallel_config("threading"):
        response_matrix("mixed", *data, n_estimators=4, n_jobs=4)
    assert warnings.filters == filters
