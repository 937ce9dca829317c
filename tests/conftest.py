import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# No test may reach a developer's own model, Temporal or data folder.
for name in [name for name in os.environ if name.startswith(("LLM_", "DBSLEUTH_", "TEMPORAL_"))]:
    del os.environ[name]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and not item.get_closest_marker("needs_service"):
        report.outcome = "failed"
        report.longrepr = "Only a test marked needs_service may skip."
    return report
