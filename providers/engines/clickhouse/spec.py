"""What dbsleuth knows of ClickHouse without connecting."""

from dataclasses import replace

from agent.records.engine import Engine
from providers.core.endpoints import spellings
from providers.core.spec import THREAD, EngineSpec
from providers.engines.clickhouse.dialect import DIALECT
from providers.engines.clickhouse.masking import MASKING

SPEC = EngineSpec(
    engine=Engine(
        id="clickhouse",
        label="ClickHouse",
        case_sensitive_names=True,
        advice="An alias hides a column of its name, min and max of no rows are 0, ORDER BY and LIMIT after a UNION "
        "apply to its last part, and Replacing or Collapsing tables need FINAL.",
    ),
    dialect=DIALECT,
    schemes=("clickhouse", "clickhousedb"),
    spellings=replace(
        spellings("user", "password", "database", "compress(ion)?", "usesession", "usecustomdecimals", "timeout"),
        prefixes=("clickhouse",),
        certain=r"^driver=.*clickhouse|^port=(8123|8443|9440)$|^protocol=https?$|^(usesession|usecustomdecimals)=",
        likely=r"^(host|server)=.*clickhouse|^port=9000$|^compression=|^username=default$",
    ),
    driver="providers.engines.clickhouse.driver:ClickhouseDriver",
    executor=THREAD,
    checkup="providers.engines.clickhouse.checkup:SOURCES",
    masking=MASKING,
    requires="clickhouse_connect",
    package="clickhouse-connect",
)
