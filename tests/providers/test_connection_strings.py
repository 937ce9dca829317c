"""Connection strings in every form: what they mean, and that none is ever repeated."""

from urllib.parse import quote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agent.connection_strings import as_keyword_value, holds_login
from cli.databases import resolve
from cli.text import without_password
from providers.core.endpoints import endpoint
from providers.core.errors import Unreachable
from providers.core.urls import parse_server
from providers.engines.mongodb.driver import _new_client
from providers.engines.mysql.options import connect_arguments
from providers.engines.redis.connections import connection_to
from providers.overlap import overlap
from providers.registry import engine_of, identity_of, ignored_options, require_present, standard
from runtime.configuration import load_settings
from runtime.errors import SetupError


def encoded(password):
    return quote(password, safe="")


def dotnet(password):
    return as_keyword_value(password, "semicolons")


def braced(password):
    return "{" + password.replace("}", "}}") + "}"


def libpq(password):
    return as_keyword_value(password, "spaces")


FORMS = [
    ("postgres", "postgresql://ana:%s@db:7000/shop?sslmode=require", encoded),
    ("postgres", "jdbc:postgresql://db:7000/shop?user=ana&password=%s", encoded),
    ("postgres", "host=db port = 7000 dbname=shop user=ana password=%s sslmode=require", libpq),
    ("postgres", "password=%s user=ana dbname=shop host=db port=7000", libpq),
    ("postgres", "Host=db;Port=7000;Database=shop;Username=ana;Password=%s", dotnet),
    ("postgres", "User Id=ana;Password=%s;Server=db;Port=7000;Database=shop;Ssl Mode=Require;", dotnet),
    ("postgres", "pgsql:host=db;port=7000;dbname=shop;user=ana;password=%s", dotnet),
    ("mysql", 'Server="db"; Port=7000; UserID="ana"; Password=%s; Database=shop; SslMode=Required', dotnet),
    ("mysql", "Server=db;Port=7000;Database=shop;Uid=ana;Pwd=%s;", dotnet),
    ("mysql", "jdbc:mariadb://db:7000/shop?user=ana&password=%s", encoded),
    ("mssql", "Server=tcp:db,7000;Initial Catalog=shop;User ID=ana;Password=%s;Encrypt=True;", dotnet),
    ("mssql", "Driver={ODBC Driver 18 for SQL Server};Server=db,7000;Database=shop;Uid=ana;Pwd=%s", braced),
    ("mssql", "jdbc:sqlserver://db:7000;databaseName=shop;user=ana;password=%s;encrypt=true", braced),
    ("mssql", "sqlserver://ana:%s@db:7000;database=shop", encoded),
]
WRAPPINGS = ["%s", " %s\n", '"%s"', "'%s'", 'DATABASE_URL="%s"', "psql '%s'", 'url = "%s"']
PIECES = [*"ab1 ;=,'\"{}\\@:/?#&%+é", ";user=", " host=", "://", "password="]
PASSWORDS = st.lists(st.sampled_from(PIECES), max_size=6).map(lambda pieces: f"QQ{''.join(pieces)}QQ")


@settings(derandomize=True, max_examples=600)
@given(st.sampled_from(FORMS), st.sampled_from(WRAPPINGS), PASSWORDS)
def test_every_form_means_the_same_place_and_password(form, wrapping, password):
    engine, template, spell = form
    written = wrapping % (template % spell(password))
    url = parse_server(standard(written))
    assert (engine_of(written).id, url.host, url.port, url.database, url.login) == (engine, "db", 7000, "shop", "ana")
    assert (url.password or url.options["password"]) == password
    assert standard(standard(written)) == standard(written)
    assert identity_of(written) == identity_of(template % spell("another"))
    assert overlap(written, f"{url.scheme}://bob@db:7000/shop") == "same"
    assert holds_login(written)
    assert "QQ" not in without_password(written)


@settings(derandomize=True, max_examples=600)
@given(st.sampled_from(FORMS), st.integers(0, 120), st.integers(0, 3), st.sampled_from(["", *" ;=,'\"{@/&?"]))
@example(FORMS[0], 10, 3, " ")
def test_a_damaged_string_is_never_repeated(form, at, dropped, added):
    before, after = form[1].split("%s")
    if at < len(before) - len("password=") - dropped:
        before = before[:at] + added + before[at + dropped :]
    else:
        after = after[: at % 9] + added + after[at % 9 + dropped :]
    try:
        require_present(written := f"{before}QQ{after}")
        url = parse_server(standard(written))
        shown = " ".join([url.login, url.hosts, url.database, *url.options])
    except Unreachable as error:
        shown = str(error)
    assert "QQ" not in shown


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("ana:p@ss@tcp(db:7000)/shop?tls=true", "mysql://ana:p%40ss@db:7000/shop?tls=true"),
        ("db:6380,password=a=,ssl=True,abortConnect=False", "redis://:a%3D@db:6380/?ssl=True&abortConnect=False"),
        ("host=a,::1 port=1,2 dbname=shop", "postgresql://:@a:1,[::1]:2/shop"),
        ("host=/run/pg dbname=shop", "postgresql://:@%2Frun%2Fpg/shop"),
        ("Host=db;Port=8123;Username=ana;Database=shop", "clickhouse://ana:@db:8123/shop"),
        ("Host=db;Protocol=https;Username=ana;Database=shop", "clickhouse://ana:@db/shop?Protocol=https"),
        ("Compression=True;Host=db;Username=ana", "clickhouse://ana:@db/?Compression=True"),
        ("Host=a.clickhouse.cloud;Username=ana", "clickhouse://ana:@a.clickhouse.cloud/"),
        ("Host=db;Username=default;Password=x", "clickhouse://default:x@db/"),
        ("service=shop", "postgresql://:@/?service=shop"),
        (r"Data Source=db\SALES;Database=shop;User=ana;Password=x", r"mssql://ana:x@db\SALES/shop"),
        ("redis-cli -u redis://db/0", "redis://db/0"),
        ('DATABASE_URL="mysql2://ana:x@db/shop" # pooled', "mysql2://ana:x@db/shop"),
        ("DATABASE_URL=postgres://ana:x@db/shop # pooled", "postgres://ana:x@db/shop"),
        ("spring.datasource.url=jdbc:postgresql://db/shop", "postgresql://db/shop"),
        ("url: postgis://db/shop", "postgis://db/shop"),
        ('"Default": "Host=db;Database=shop",', "postgresql://:@db/shop"),
        ("“postgres://db/shop”", "postgres://db/shop"),
        ("jdbc:sqlite:/data/a.db", "sqlite:////data/a.db"),
        ("file:./dev.db?connection_limit=1", "./dev.db"),
        ("Data Source=app.db;Cache=Shared", "app.db"),
    ],
)
def test_other_forms(written, url):
    assert standard(written) == url


@pytest.mark.parametrize(
    "written",
    [
        "host=web1/log.csv",
        "year=2024",
        "url=example/part.csv",
        "mysql://ana:a #b@db/shop",
        "mysql://ana:a@b #c@db/shop",
        "sales, 2024.csv",
        "a.csv?dates=dmy&decimal=,",
        "mssql://ana:12;a=b@db/shop",
        "mysql://ana:a;b=c@db/shop",
    ],
)
def test_paths_and_urls_stay_as_they_are(written):
    assert standard(written) == written


@pytest.mark.parametrize(
    ("written", "identity"),
    [
        ("postgresql://ana:x@DB:5432/shop?sslmode=require&schema=Sales", "67f5eb5e156482b6"),
        ("postgres://db/?dbname=shop&user=ana&host=/run/pg", "6a6d6749d1ff94df"),
        ("mysql+pymysql://ana:a;b=c@db/shop?useSSL=true", "8a3a5b1958d8f06f"),
        ("mssql://ana:x@db\\SALES/shop", "ccca6dbadc34b485"),
        ("sqlserver://ana:x@db,1433?databaseName=shop", "afcc3fd49221cdfc"),
        ("mongodb://ana:x@a:1,b:2/shop?readPreferenceTags=dc:ny", "0632b846795ae6d0"),
    ],
)
def test_identities_are_those_of_the_released_version(written, identity):
    assert identity_of(written) == identity


def test_an_engine_is_not_guessed():
    written = "Server=db;Port=4000;Database=shop;User Id=ana;Password=x"
    with pytest.raises(Unreachable, match="begin it with postgresql:, mysql:, mssql:"):
        standard(written)
    assert engine_of(f"mysql:{written}").id == "mysql"


@pytest.mark.parametrize(
    "written",
    [
        "ana/QQ@db:1521/shop",
        "mysql -h db -u ana -pQQ shop",
        "redis-cli --tls -u redis://ana:QQ@db",
        'mongosh "mongodb://db/shop" --username ana --password "QQ"',
        'mongosh "mongodb://db/shop?w=1" --password "QQ"',
        "mysql://ana@db/shop -pQQ",
        '{"host": "db", "password": "QQ"}',
        "postgresql://db/shop&password=QQ",
        "postgresql:/ana:QQ@db/shop",
        "host=db password='QQ",
        "Account=a;Key=QQ" + "x" * 300,
    ],
)
def test_what_cannot_be_read_is_not_repeated(tmp_path, written):
    (config := tmp_path / "dbsleuth.toml").write_text('connections.shop.url = "${URL}"')
    for database in ("shop", written):
        with pytest.raises(SetupError) as failure:
            resolve(database, load_settings(config, {"URL": written}))
        assert "QQ" not in str(failure.value)


@pytest.mark.parametrize("template", ["host=db password=${P} dbname=shop", "Host=db;Password=${P};Database=shop"])
def test_a_variable_in_a_keyword_password_is_quoted(tmp_path, template):
    (config := tmp_path / "dbsleuth.toml").write_text(f'connections.shop.url = "{template}"')
    written = load_settings(config, {"P": "a b;'\"\\"}).connections["shop"].url.get_secret_value()
    assert parse_server(standard(written)).password == "a b;'\"\\"


def test_options_without_effect_are_named():
    assert ignored_options("mysql://db/shop?serverTimezone=UTC&connection_limit=3&ssl=true") == ["serverTimezone"]
    assert ignored_options("Server=db;Failover Partner=other;Pooling=false;Encrypt=true") == ["FailoverPartner"]
    assert ignored_options("postgresql://db/shop?sslsni=0&supa=base-pooler.x") == ["sslsni"]


def test_opentelemetrys_names():
    """opentelemetry.io/docs/specs/semconv/db lists them, as `db.system.name`."""
    names = [engine_of(url).system for url in ("Server=db;Database=shop", "mysql+pymysql://db", "mariadb://db")]
    assert names == ["microsoft.sql_server", "mysql", "mariadb"]


async def test_mongodb_keeps_every_tag_set_and_names_an_unknown_option():
    """In MongoDB's connection strings, readPreferenceTags repeats, and the order is the order of preference."""
    tags = "readPreference=nearest&readPreferenceTags=dc:ny,rack:1&readPreferenceTags=dc:sf&readPreferenceTags="
    client = _new_client(parse_server(f"mongodb://127.0.0.1/?{tags}"), 1)  # it connects on first use
    assert client.read_preference.tag_sets == [{"dc": "ny", "rack": "1"}, {"dc": "sf"}, {}]
    with pytest.raises(Unreachable, match='"tlsAuthority"'):
        _new_client(parse_server("mongodb://127.0.0.1/?tls=true&authSource=admin&tlsAuthority=a"), 1)


def test_redis_drops_no_tls_option():
    assert type(connection_to("redis://db?tls=true", "0")).__name__ == "SSLConnection"
    for name in ("tlsCAFile", "ssl_authority"):
        with pytest.raises(Unreachable, match=f'"{name}"'):
            connection_to(f"redis://db?{name}=a", "0")


@pytest.mark.parametrize("scheme", ["postgresql", "mysql", "mssql", "mongodb", "redis"])
@pytest.mark.parametrize("before", ["?schema=a?", "?charset=utf8;", "?pool=5,", "?pool=5 ", "?pool=5 --", "&"])
def test_a_tls_option_after_a_wrong_separator_is_refused_by_name(scheme, before):
    with pytest.raises(Unreachable, match=r'TLS option "-*ssl-mode"'):
        require_present(f"{scheme}://ana:x@db/0{before}ssl-mode=required")


def test_text_that_only_resembles_a_tls_option_is_kept():
    url = parse_server("postgresql://db/shop?password=a;ssl=b&options=-c ssl_renegotiation_limit=0")
    assert url.options == {"password": "a;ssl=b", "options": "-c ssl_renegotiation_limit=0"}


def test_tls_values_under_their_names_in_code():
    written = 'Server="a.mysql.database.azure.com";UserID = "ana";Password="x";SslMode=MySqlSslMode.VerifyFull;'
    assert connect_arguments(parse_server(standard(written)))["ssl"].check_hostname
    assert connection_to("rediss://db?ssl_cert_reqs=CERT_REQUIRED", "0").cert_reqs.name == "CERT_REQUIRED"


def test_the_schemes_of_rails_and_geodjango():
    assert [engine_of(f"{scheme}://db/a").id for scheme in ("mysql2", "trilogy", "postgis")] == [
        "mysql",
        "mysql",
        "postgres",
    ]


@pytest.mark.parametrize(
    ("start", "name", "value"),
    [
        ("mysql://ana:QQ@db/shop?", "ssl_ca", "/opt/homebrew/etc/openssl@3/cert.pem"),
        ("postgresql://ana:Q/Q@db/shop?sslmode=verify-full&", "sslrootcert", "/home/ana@example.org/ca.pem"),
        ("postgresql://ana:QQ@db?sslmode=require&", "application_name", "ana@laptop"),
        ("postgresql://db/shop?", "label", "ana@laptop"),
        ("jdbc:postgresql://db:5432/shop?User=ana&", "Password", "QQ@x"),
        ("jdbc:trino://db:443/hive?", "accessToken", "QQ@x"),
    ],
)
def test_an_at_sign_in_an_option_does_not_move_the_host(start, name, value):
    url = parse_server(standard(f"{start}{name}={value}"))
    assert (url.host, url.options[name]) == ("db", value)


@pytest.mark.parametrize(
    "written",
    [
        "clickhouse://db/shop?protocol=https",
        "clickhouse+http://db/shop?protocol=https",
        "clickhousedb://db/shop?interface=https",
        "clickhouse:Host=db;Protocol=https",
        "jdbc:clickhouse:https://db/shop",
        "trino://ana@db/hive?http_scheme=https",
        "oracle://db/shop?protocol=tcps",
    ],
)
def test_a_protocol_can_ask_for_tls(written):
    assert endpoint(parse_server(standard(written)), (1, 2)).origin == "https://db:2"
    assert not ignored_options(written)


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("clickhouse://db/shop?compress=1?secure=true", "secure"),
        ("clickhouse://db/shop&secure=true", "secure"),
        ("clickhouse://db/shop?skip_verify=true", "skip_verify"),
        ("jdbc:postgresql://db/shop?user=ana&ssl", "ssl"),
        ("postgresql://db/shop?options=endpoint%3Dep-1?sslmode=require", "sslmode"),
        ("mysql+ssl://db/shop", "ssl"),
        ("mysql://ana:x@/shop?host=db", "host"),
        ("mysql://db/shop?port=3307", "port"),
        ("clickhouse://db?username=ana", "username"),
    ],
)
def test_an_option_for_tls_or_for_another_place_is_not_passed_over(written, name):
    with pytest.raises(Unreachable, match=f'option "{name}"'):
        require_present(written)
        endpoint(parse_server(standard(written)), (1, 2))


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("jdbc:aws-wrapper:postgresql://db/shop", "postgresql://db/shop"),
        ("jdbc:mysql:aurora://db/shop", "mysql://db/shop"),
        ("mssql:///?a=1&odbc_connect=Server%3Ddb%3BUid%3Dana&Encrypt=yes", "mssql://ana:@db/?a=1&Encrypt=yes"),
    ],
)
def test_wrapped_drivers(written, url):
    assert standard(written) == url


@pytest.mark.parametrize("written", ["trino://ana@example.org/admin:QQ@db/hive", "libsql://db?authToken=QQ"])
def test_a_login_with_a_role_or_a_token_is_not_repeated(written):
    assert "QQ" not in without_password(written)
