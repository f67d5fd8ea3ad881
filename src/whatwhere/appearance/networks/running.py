"""Where PyTorch runs: on a GPU if it has one, and otherwise on whatwhere's threads, serially on each.

PyTorch's own threads would change the last bits of a result with their number.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from whatwhere.simd.threads import on_one_thread

_gpu = threading.RLock()  # Apple's takes no calls from two threads at once.


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@contextmanager
def running_on(device: torch.device) -> Iterator[None]:
    """Each thread that calls PyTorch does so within this block. Its settings are the same afterwards."""
    if device.type != "cpu":
        with _gpu, on_one_thread():
            yield
    elif (threads := torch.get_num_threads()) == 1:
        yield  # A new thread may have this 1 from another's block, so must not restore it for everyone.
    else:
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
