import pytest

from streameval import core


@pytest.fixture(params=["as it comes", "no vectors, many threads", "vectors, many threads"])
def each_processor(request):
    """Small inputs then take the paths of large ones, and those of a processor without AVX2."""
    usual = core.set_values_per_thread(8) if "threads" in request.param else None
    core.allow_avx2("no vectors" not in request.param)
    yield
    core.allow_avx2(True)
    if usual:
        core.set_values_per_thread(usual)
