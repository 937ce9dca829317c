import pytest

from evals.rig.model import ScriptedModel
from evals.rig.product import TOKENS, model_variables
from tests.cli.shell import Shell


@pytest.fixture
def beside(product, tmp_path):
    """A shell on the machine of the running server, with no settings but its data folder."""
    with Shell(tmp_path, {"DBSLEUTH_DATA_DIR": str(product.data)}, product.model) as shell:
        yield shell


@pytest.fixture
def remote(product, tmp_path):
    variables = {"DBSLEUTH_SERVER": product.url, "DBSLEUTH_TOKEN": TOKENS["analyst"]}
    with Shell(tmp_path, variables | {"DBSLEUTH_DATA_DIR": str(tmp_path / "unused")}, product.model) as shell:
        yield shell


@pytest.fixture
def alone(tmp_path):
    """A shell with a model, on a machine where no server is running."""
    model = ScriptedModel()
    with Shell(tmp_path, model_variables(model) | {"DBSLEUTH_DATA_DIR": str(tmp_path / "data")}, model) as shell:
        yield shell
    model.close()
