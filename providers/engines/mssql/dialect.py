"""T-SQL. Text that the server might cut in another way is a fault."""

from agent.sql.scanner import Lexicon, fault, rules
from providers.engines.mssql.spelling import literal
from providers.sql.dialect import Dialect, Habits

_INCOMPARABLE = frozenset({"text", "ntext", "image", "xml", "json", "vector", "geography", "geometry"})
# All are reserved, so no name is mistaken for one. TRIGGER stands for ENABLE and DISABLE, which are not.
_STARTERS = """
    ADD ALTER BACKUP BEGIN BREAK BULK CHECKPOINT CLOSE COMMIT CONTINUE CREATE DBCC DEALLOCATE DECLARE DELETE DENY DROP
    EXEC EXECUTE FETCH GOTO GRANT IF INSERT INTO KILL LINENO MERGE OPEN PRINT RAISERROR READTEXT RECONFIGURE RESTORE
    RETURN REVERT REVOKE ROLLBACK SAVE SET SETUSER SHUTDOWN TRIGGER TRUNCATE UPDATE UPDATETEXT USE WAITFOR WHILE
    WRITETEXT
"""
_NUMBER = r"0[xX][0-9A-Fa-f]*|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_LINE_ENDS = r"\n\r\v\f\x85\u2028\u2029"
_RULES = (
    fault("an unusual line ending in a comment", rf"--[^{_LINE_ENDS}]*+[^\S\n]++\S"),
    *rules(
        blank=r"\s+",
        comment=r"--[^\n]*",
        nested=r"/\*",
        string=r"[Nn]?'(?:[^']|'')*+'",
        name=r'\[(?:[^\]]|\]\])*+\]|"(?:[^"]|"")*+"',
    ),
    fault("a quote that is never closed", r"""['"\[]"""),
    *rules(number=_NUMBER, variable=r"@[\w@#$]*", word=r"[\w#][\w@#$]*"),
)
_TOUCHING = fault("a number that touches a word; put a space between them", rf"(?>{_NUMBER})[^\W\d]")

STORED = Lexicon(rules=_RULES)
"""A stored definition has already compiled, so a number that touches a word is cut from it and is no fault."""

_AS_HEX = r"'\x' + lower(CONVERT(varchar(max), CAST({0} AS varbinary(max)), 2))"

DIALECT = Dialect(
    parser="tsql",
    lexicon=Lexicon(rules=(_TOUCHING, *_RULES), starters=tuple(_STARTERS.split())),
    as_text="CAST({} AS nvarchar(max)) COLLATE Latin1_General_100_BIN2",
    as_shown={r"((var)?binary|image|timestamp|rowversion)\b.*": _AS_HEX},
    nine_digits="{} LIKE '%" + "[0-9]" * 9 + "%'",
    literal=literal,
    comparable=lambda column: column.type not in _INCOMPARABLE,
    length="len({})",
    count="count_big",
    first_rows="SELECT TOP ({count}) {body}",
    own_catalogs=r"([^.]*\.)?(information_schema|sys)\..*",
    statement_logs=r"dm_exec_(sql_text|input_buffer)|query_store_query_text",
    habits=Habits(
        as_number="TRY_CAST(NULLIF({0}, '') AS float)",
        any_order="ORDER BY (SELECT NULL)",
        enforces_references=True,
        whole_means=True,
        plain_functions=r"is(date|numeric|json)|\w+fromparts|(switch|todatetime)offset|date_bucket|getutcdate|sys\w*datetime\w*|str|choose"
        r"|patindex|datalength|quotename|parsename|nchar|difference|string_escape|hashbytes|json_(value|query|modify)",
    ),
)
