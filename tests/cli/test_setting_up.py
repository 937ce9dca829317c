import re
import subprocess
import sys
from typing import get_args

import pytest

from agent.records.turns import Tier
from agent.templates import AskedWorkflow
from cli.commands.asking import TIERS, WORKFLOWS
from cli.databases import resolve
from cli.local.children import free_ports
from evals.rig.postgres import PASSWORD, shared_postgres
from runtime.configuration import load_settings
from runtime.errors import SetupError
from runtime.settings import Settings
from tests.cli.shell import INVESTIGATE

SECRET = "hunter@two#three/four%five"


def assert_one_sentence(ran, words):
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1), ran
    assert words in ran.err
    assert not re.search("hunter|three|five", ran.err)


@pytest.mark.parametrize(
    ("database", "variables", "words"),
    [
        ("missing.sqlite", {}, "There is no file at"),
        ("notes.sqlite", {}, "is not a database"),
        ("nowhere", {}, 'no file or connection "nowhere"'),
        (f"postgresql://reader:{SECRET}@127.0.0.1:PORT/shop", {}, "No database answered"),
        (f"reader:{SECRET}@127.0.0.1/shop", {}, "neither an existing file nor a connection string"),
        (f"informix://reader:{SECRET}@127.0.0.1/shop", {}, "not a kind of database"),
        ("notes.sqlite", {"LLM_PROVIDER": ""}, "No model is configured"),
        ("notes.sqlite", {"LLM_PROVIDER": "openai", "LLM_API_KEY": "", "LLM_API_URL": ""}, "set LLM_API_KEY"),
        ("notes.sqlite", {"DBSLEUTH_CONFIG": "bad.toml"}, 'did you mean "connections"'),
    ],
)
def test_a_set_up_error_is_one_sentence_and_starts_nothing(alone, database, variables, words):
    (alone.folder / "notes.sqlite").write_text("These are notes, not a database. " * 9)
    (alone.folder / "bad.toml").write_text("[conections.shop]\n")
    ran = alone("ask", database.replace("PORT", str(free_ports(1)[0])), "How many?", **variables)
    assert_one_sentence(ran, words)
    assert alone.model.unscripted.requests == []
    assert not (alone.data / "server.log").exists()


def test_logins_are_checked_and_a_password_is_written_nowhere(beside, product):
    postgres = shared_postgres()
    database = postgres.load("CREATE TABLE t (n int)").rpartition("/")[2]
    postgres.sql(f"CREATE ROLE strong_login LOGIN SUPERUSER PASSWORD '{SECRET}'")
    url = f"postgresql://strong_login:{SECRET}@127.0.0.1:{postgres.port}/{database}"
    assert_one_sentence(beside("ask", url.replace("two", "too"), "How many?", *INVESTIGATE), "refused the login")
    assert_one_sentence(beside("checkup", url), "add --allow-privileged")
    ran = beside("checkup", url, "--allow-privileged", "--json")
    assert ran.code == 0
    assert "hunter" not in ran.out + ran.err + product.log.read_text()


@pytest.mark.parametrize(
    "before", [(), ("runs",), ("show",), ("ask", "shop"), ("ask", "shop", "--tier"), ("runs", "--server")]
)
def test_a_url_in_the_wrong_place_is_not_echoed_with_its_password(alone, before):
    ran = alone(*before, f"postgresql://reader:{SECRET}@127.0.0.1/shop")
    assert ran.code == 2
    assert not re.search("hunter|three|five", ran.out + ran.err)


def test_a_remote_server_explains_a_bad_token_a_path_and_its_absence(remote, shop):
    assert_one_sentence(remote("runs", "--token", "hunter"), "does not accept this token")
    assert_one_sentence(remote("checkup", shop), "use one of shop")
    assert_one_sentence(
        remote("runs", "--server", f"http://127.0.0.1:{free_ports(1)[0]}"), "No dbsleuth server answered"
    )


def test_masks_follow_the_database_whatever_the_login_or_the_options(tmp_path):
    (tmp_path / "people.csv").write_text("email\na@example.org\n")
    configured = {
        "shop": {"url": "postgresql://reader:x@localhost/shop", "mask": ["customer.email"], "deny_tables": ["pay"]},
        "people": {"url": str(tmp_path / "people.csv"), "mask": ["people.email"]},
    }
    settings = Settings.model_validate({"connections": configured})
    _, same = resolve("postgres://owner:y@127.0.0.1:5432/shop?sslmode=require", settings)
    assert (same.mask, same.deny_tables) == (("customer.email",), ("pay",))
    assert resolve("postgresql://reader:x@localhost/other", settings)[1].mask == ()
    assert resolve(f"{tmp_path}/people.csv?dates=dmy", settings)[1].mask == ("people.email",)
    with pytest.raises(SetupError, match="ask people"):
        resolve(str(tmp_path), settings)


def test_init_writes_valid_examples_once_and_a_token_fits_them(alone):
    assert alone("init").code == 0
    file = alone.folder / "dbsleuth.toml"
    made = alone("token", "ana", "--role", "admin")
    file.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", file.read_text()) + made.err[made.err.index("[users") :])
    settings = load_settings(file, {"MODEL_KEY": "k", "SHOP_PASSWORD": "p", "ANALYST_TOKEN": made.out.strip()[::-1]})
    twin = Settings.model_validate({"users": {"ana": {"token": made.out.strip()}}})
    assert (settings.users["ana"].digest, settings.users["ana"].role) == (twin.users["ana"].digest, "admin")
    assert list(settings.connections) == ["shop", "sales"]
    assert_one_sentence(alone("init"), "exists already")
    assert "[users.ana]" in file.read_text()


def statuses(ran):
    return {check["name"]: check["status"] for check in ran.json["checks"]}


def test_the_doctor_checks_connections_even_when_no_server_can_start(alone, shop):
    (alone.folder / "dbsleuth.toml").write_text(f'connections.good.url = "{shop}"\nconnections.lost.url = "lost.db"\n')
    ran = alone("doctor", "--json", TEMPORAL_ADDRESS=f"127.0.0.1:{free_ports(1)[0]}")
    assert ran.code == 2
    assert statuses(ran) == {
        **dict.fromkeys(("Configuration", "Store", "good"), "ok"),
        **dict.fromkeys(("Temporal", "lost"), "failed"),
        **dict.fromkeys(("Server", "Model"), "skipped"),
    }


def test_the_doctor_passes_a_healthy_server(beside, remote, shop):
    own = beside("doctor", shop, "--json")
    assert (own.code, set(statuses(own).values())) == (0, {"ok"})
    assert statuses(remote("doctor", "--json")) == {"Server": "ok", "Model": "skipped", "shop": "ok"}


def test_the_doctor_checks_a_connection_that_only_the_running_server_has(beside):
    assert statuses(beside("doctor", "shop", "--json"))["shop"] == "ok"


def test_the_doctor_and_a_run_tell_of_tables_that_the_login_cannot_read(beside):
    url = shared_postgres().load()
    shared_postgres().sql("CREATE SCHEMA sales; CREATE TABLE sales.t (n int)", url.rpartition("/")[2])
    shared_postgres().sql("REVOKE ALL ON sales.t FROM reader", url.rpartition("/")[2])
    told = " ".join(beside("doctor", url).out.split())
    assert "sees no tables" in told
    assert "GRANT SELECT ON ALL TABLES IN SCHEMA sales TO reader;" in told
    assert "Nothing needs fixing" not in told
    assert "GRANT USAGE ON SCHEMA sales TO reader;" in beside("checkup", url, "--json").out


def test_the_store_takes_any_form_and_names_an_option_at_fault(alone):
    postgres = shared_postgres()
    database = postgres.load('CREATE SCHEMA "Steps"').rpartition("/")[2]
    written = f"Host=127.0.0.1;Port={postgres.port};Database={database};Username=postgres;Password={PASSWORD};"
    assert alone("migrate", DBSLEUTH_STORE_URL=f"{written}Search Path=Steps;Pooling=true").code == 0
    assert postgres.sql("SELECT schemaname FROM pg_tables WHERE tablename = 'runs'", database) == "Steps"
    for option in ("colour", "pgbouncer", "sslidentity"):
        ran = alone("migrate", DBSLEUTH_STORE_URL=f"{written}{option}=true")
        assert_one_sentence(ran, f'"{option}"')
        assert PASSWORD not in ran.err


def test_a_shell_completes_configured_ids(alone):
    (alone.folder / "dbsleuth.toml").write_text('connections.shop.url = "shop.sqlite"\n')
    assert "_DBSLEUTH_COMPLETE=bash_complete" in alone("completion", "bash").out
    assert alone(_DBSLEUTH_COMPLETE="bash_complete", COMP_WORDS="dbsleuth ask sh", COMP_CWORD="2").out == "plain,shop\n"


def test_the_options_offer_what_the_api_takes():
    assert (get_args(AskedWorkflow), get_args(Tier)) == (WORKFLOWS, TIERS)


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [("cli.main", {"pydantic", "rich", "asyncio"}), ("cli.asking, cli.databases", {"temporalio", "litellm", "httpx"})],
)
def test_imports_stay_light(modules, heavy):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True)
    assert not heavy & set(loaded.split())
