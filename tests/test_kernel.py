from numba.core import caching

from sknlp.kernel import kernel


def test_kernels_run_where_no_folder_can_hold_their_cache(monkeypatch):
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", lambda self: open("/", "w"))  # noqa: PTH123, SIM115

    @kernel
    def double(number):
        return 2 * number

    assert double(2) == 4 and double.stats.cache_path is None
