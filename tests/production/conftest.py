import contextlib

import pytest

from evals.faults.cluster import Cluster
from evals.faults.plan import BUDGET
from tests.production.stand_ins import AUDIENCE, Collector, IdentityProvider


@pytest.fixture(scope="package")
def issuer():
    with contextlib.closing(IdentityProvider()) as running:
        yield running


@pytest.fixture(scope="package")
def collector():
    with contextlib.closing(Collector()) as running:
        yield running


@pytest.fixture(scope="package")
def cluster(tmp_path_factory, issuer, collector):
    """Two workers and two API replicas with every option on. A test that ends a process starts it again."""
    settings = {
        "budgets": {"investigation": BUDGET},
        "temporal": {"codec": "on"},
        "telemetry": {"otlp_url": collector.url, "otlp_headers": ["x-team=collector-key-canary"]},
        "oidc": {"issuer": issuer.url, "audience": AUDIENCE, "admin_groups": ["dba"]},
        "shutdown": {"notice": "2s", "drain": "3s"},
    }
    with Cluster(tmp_path_factory.mktemp("cluster"), **settings) as running:
        yield running
