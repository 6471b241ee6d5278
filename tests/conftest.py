import gc
import os
import signal

import pytest

import support

# Tests run in several processes, whose BLAS threads would stall each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# IR is made of many small objects, and looking for garbage so often is wasted time.
gc.set_threshold(50_000, 20, 20)


@pytest.fixture(scope="session", autouse=True)
def _kernels_stay_out_of_the_home_folder(tmp_path_factory):
    os.environ["NMC_CACHE"] = str(tmp_path_factory.getbasetemp().parent / "kernels")


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_is_heard():
    """A shell has its background jobs ignore it, and some tests send it."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    support.quick = not any(map(item.get_closest_marker, ("slow", "oracle")))
