import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from providers.errors import Unreachable
from providers.registry import engine_of, identity_of, located, require_present


def test_a_scheme_names_its_engine_with_or_without_a_driver():
    urls = ("postgres://db/a", "POSTGRESQL+asyncpg://db/a", "mariadb://db/a", "sqlite:///a", "mongodb+srv://db/a")
    assert [engine_of(url).id for url in urls] == ["postgres", "postgres", "mysql", "sqlite", "mongodb"]
    with pytest.raises(Unreachable, match=r'"oracle" is not.*postgresql'):
        engine_of("oracle://ana:secret@db/a")


def test_a_files_content_outranks_its_suffix(tmp_path):
    with closing(sqlite3.connect(tmp_path / "database.csv")) as database:
        database.execute("CREATE TABLE t (a)")
    (tmp_path / "table.csv").write_text("a\n1\n")
    assert [engine_of(str(tmp_path / name)).id for name in ("database.csv", "table.csv")] == ["sqlite", "duckdb"]


def test_a_missing_file_is_named_and_not_created(tmp_path):
    with pytest.raises(Unreachable, match=r"absent\.db"):
        require_present(f"sqlite:///{tmp_path}/absent.db")
    assert not list(tmp_path.iterdir())


def test_identity_follows_the_place_and_the_user_but_not_the_password():
    identity = identity_of("postgresql://ana:old@db/shop")
    assert identity == identity_of("postgres://ana:new@DB/shop?sslmode=require")
    others = ("ben:old@db/shop", "ana:old@db2/shop", "ana:old@db/other", "ana:old@db/shop?host=db2")
    assert identity not in {identity_of(f"postgresql://{other}") for other in others}


def test_only_relative_files_are_located():
    urls = ("a.db", "sqlite:///a.db", "/data/a.db", "postgresql://db/a")
    assert [located(url, Path("/base")) for url in urls] == ["/base/a.db", "sqlite:////base/a.db", *urls[2:]]
