"""Where torch runs: on the processor or a GPU, and on how many threads."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock

_setting_threads = Lock()


def choose_device(device: str) -> str:
    import torch

    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if str(device).split(":")[0] not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu', 'cuda', 'cuda:N' or 'auto', got {device!r}.")
    if str(device).startswith("cuda") and not torch.cuda.is_available():
        raise ValueError(f"device={device!r}, but torch finds no CUDA GPU here. Use 'auto' or 'cpu'.")
    return str(device)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Keep the calling thread's torch operations on that thread. Other threads are unaffected."""
    before = _set_own_threads(1)
    try:
        yield
    finally:
        _set_own_threads(before)


def _set_own_threads(count: int) -> int:
    """Set torch's thread count for the calling thread only, and return what it was.

    torch also makes it the count that new threads start with, so a new thread reads that and puts it back.
    """
    import torch

    with _setting_threads, ThreadPoolExecutor(1) as newcomer:
        own, for_new_threads = torch.get_num_threads(), newcomer.submit(torch.get_num_threads).result()
        torch.set_num_threads(count)
        newcomer.submit(torch.set_num_threads, for_new_threads).result()
    return own
