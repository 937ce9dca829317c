import pytest

from providers.core.urls import parse_server
from runtime.configuration import load_settings
from runtime.errors import SetupError
from runtime.knowledge import load_knowledge


def loaded(tmp_path, text, encoding="utf-8", **variables):
    (tmp_path / "dbsleuth.toml").write_text(text, encoding)
    return load_settings(tmp_path / "dbsleuth.toml", variables)


@pytest.mark.parametrize("password", ["p@ss#w/rd%", "100%41", "a:b?c"])
def test_a_password_from_a_variable_arrives_unchanged(tmp_path, password):
    settings = loaded(tmp_path, '[connections.shop]\nurl = "postgresql://reader:${PW}@db/shop"', PW=password)
    assert parse_server(settings.connections["shop"].url.get_secret_value()).password == password
    assert password not in repr(settings)


def test_a_relative_data_folder_is_beside_its_file_unless_one_in_the_working_folder_is_in_use(tmp_path, monkeypatch):
    (working := tmp_path / "working").mkdir()
    monkeypatch.chdir(working)
    assert loaded(tmp_path, 'data_dir = "runs"').data_dir == tmp_path / "runs"
    assert loaded(tmp_path, 'data_dir = "runs"', DBSLEUTH_DATA_DIR="other").data_dir == working / "other"
    (working / "runs").mkdir()
    (working / "runs" / "steps.sqlite").touch()
    assert loaded(tmp_path, 'data_dir = "runs"').data_dir == working / "runs"


@pytest.mark.parametrize("text", ['data_dir = "~no-such-user/x"', '[connections.a]\nurl = "~no-such-user/a.sqlite"'])
def test_an_unknown_home_folder_is_named(tmp_path, text):
    with pytest.raises(SetupError, match="~no-such-user stands for"):
        loaded(tmp_path, text)


def test_variables_override_any_setting(tmp_path):
    settings = loaded(
        tmp_path,
        '[connections.my-shop]\nurl = "shop.sqlite"\n[limits]\nruns_per_minute = 5',
        DBSLEUTH_LIMITS_RUNS_PER_MINUTE="7",
        DBSLEUTH_CONNECTIONS__MY_SHOP__MASK="a.b, c.d",
        DBSLEUTH_BUDGETS_DATA_ANALYSIS_DEADLINE="2m",
        DBSLEUTH_RETENTION_RESULTS="0",
        LLM_MODEL_FAST="small",
    )
    assert settings.limits.runs_per_minute == 7
    assert settings.connections["my-shop"].mask == ("a.b", "c.d")
    assert settings.connections["my-shop"].url.get_secret_value() == str(tmp_path / "shop.sqlite")
    assert (settings.budgets["data-analysis"].deadline, settings.retention.results) == (120, 0)
    assert settings.llm.name_for("fast") == "small"


def test_a_key_in_the_file_does_not_follow_to_another_provider(tmp_path):
    text = '[llm]\nprovider = "openai"\nmodel = "large"\napi_key = "hunter2"'
    assert loaded(tmp_path, text, LLM_PROVIDER="openai").llm.api_key.get_secret_value() == "hunter2"
    assert loaded(tmp_path, text, LLM_PROVIDER="local").llm.model_dump(exclude_none=True) == {"provider": "local"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(tmp_path, encoding):
    assert loaded(tmp_path, "conversations = false\r\n", encoding).conversations is False


@pytest.mark.parametrize(
    ("text", "variables", "said"),
    [
        ('[connections.a]\nurl = "x"\nmasks = ["hunter2"]', {}, 'did you mean "mask"?'),
        ("[connections.a]", {}, '"connections.a.url" is missing'),
        ('[connections."a b"]\nurl = "x"', {}, "letters, digits"),
        ('[connections.a]\nurl = "${NOPE}"', {}, "export NOPE"),
        ('[users.a]\ntoken = "hunter2"', {}, "at least 16"),
        ("[retention]\nresults = 7", {}, "with its unit"),
        ("url = hunter2", {}, "line 1"),
        ("", {"DBSLEUTH_LIMIT": "hunter2"}, "DBSLEUTH_LIMIT names no setting"),
        ("", {"LLM_PROVIDER": "hunter2"}, "LLM_PROVIDER"),
    ],
)
def test_a_mistake_is_named_and_no_value_is_echoed(tmp_path, text, variables, said):
    with pytest.raises(SetupError) as raised:
        loaded(tmp_path, text, **variables)
    assert said in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(("text", "said"), [("terms:\n  - name: a", "terms.1.means"), ("a: b\n c: d", "line 2")])
def test_a_bad_knowledge_file_says_where(tmp_path, text, said):
    (tmp_path / "meaning.yaml").write_text(text)
    with pytest.raises(SetupError, match=said):
        load_knowledge(tmp_path / "meaning.yaml")
