import multiprocessing

import pytest
from hypothesis import HealthCheck, settings

# As on Windows and macOS, so that nothing can come to rely on fork.
multiprocessing.set_start_method("spawn", force=True)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=120,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
