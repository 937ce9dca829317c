"""How ClickHouse can reveal a value."""

from providers.masking.traits import STANDARD_CATALOGS, SqlTraits

MASKING = SqlTraits(
    columns_are_paths=False,
    database_query="SELECT currentDatabase()",
    # COLUMNS and * name no column, so such a formula is given as unknown.
    formulas_query=r"""SELECT database, table, name,
    if(match(default_expression, '(?i)\\bCOLUMNS\\(|[(,.] ?\\*'), '', default_expression)
FROM system.columns WHERE database = currentDatabase() AND default_expression != '' """,
    routines_query="SELECT name FROM system.functions WHERE origin != 'System'",
    # A Merge table picks its members by a pattern, which is its last argument.
    heirs_query=r"""SELECT a.database AS place, a.name AS holder, b.database AS member_place, b.name AS member
FROM (SELECT database, name, engine, engine_full FROM system.tables
    WHERE database = currentDatabase() AND engine IN ('Distributed', 'Buffer', 'Alias', 'Merge')) a
CROSS JOIN (SELECT database, name FROM system.tables WHERE database = currentDatabase()) b
WHERE a.name != b.name AND if(a.engine = 'Merge',
    match(b.name, if(a.engine = 'Merge', replaceAll(extract(a.engine_full, '''([^'']*)''\\)$'), '\\\\', '\\'), '')),
    match(a.engine_full, concat('\\W', regexpQuoteMeta(b.name), '\\W')))""",
    revealing_functions=r"dict.*|joinget.*|hascolumnintable|(global|not|null)+in(ignoreset)?|inignoreset"
    r"|assigncentroid|naivebayes.*|timeseries.*|rownumberin.*|block(number|size)|neighbor|running.*",
    harmless_catalogs=STANDARD_CATALOGS,
    dummy_tables=("system.one",),
    table_case="kept",
    column_case="kept",
    max_name_bytes=None,
    strings_can_be_names=False,
    database_can_replace_schema=False,
    views_look_in_own_schema=True,
    partitions_are_tables=False,
    ctes_see_later_ctes=True,
    subqueries_see_earlier_sources=True,
    aliases_stand_anywhere=True,
    unlisted_columns=r"_(part|block_|shard_|distance|key$|raw_|path$|file$|table$).*|.*\..*",
    row_id_may_be="primary_key",
    fields_can_shadow_columns=True,
    star_can_exclude=False,  # a subquery may name its column `b.email`, which EXCEPT (email) leaves in
    in_takes_table="even_in_brackets",
    pipes_may_concatenate=False,
    text_cast_keeps_value=False,
    dot_can_call_function=False,
    casts_and_operators_call_functions=False,
    qualified_calls_are_user_functions=True,
    cast_errors_list_labels=False,
)
