"""The baseline: one prompt with the schema and the question, whose statement is scored as a run's would be."""

import contextlib
import re
import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path

import httpx

from activities.llm.small_models import SMALL_REPLY_TOKENS
from agent.evaluation import scoring
from agent.evaluation.cases import Case
from agent.evaluation.records import CaseResult
from agent.records.results import Limits
from providers.core.contract import Target
from providers.core.errors import ProviderError
from providers.core.isolation import ChildPool
from providers.registry import open_provider, spec_of
from providers.sql.parsing import Parser

_BLOCK = re.compile(r"```(?:sqlite|sql)?(.*?)(?:```|\Z)", re.DOTALL | re.IGNORECASE)


def prompt_for(case: Case, database: Path) -> str:
    with contextlib.closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
        tables = connection.execute("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")
        schema = "\n".join(f"{' '.join(sql.split())};" for (sql,) in tables)
    return (
        f"A SQLite database has these tables:\n{schema}\n\nQuestion: {case.objective}\n\n"
        "Write one SQLite query that answers the question, selecting only the columns that it asks for. "
        "Reply with the query in a ```sql block and nothing else."
    )


def drafted(case: Case, database: Path, url: str, model: str) -> str:
    body = {
        "model": model,
        "messages": [{"role": "user", "content": prompt_for(case, database)}],
        "stream": False,
        "options": {"temperature": 0, "num_ctx": 8_192, "num_predict": SMALL_REPLY_TOKENS, "stop": [";\n"]},
    }
    answer = httpx.post(f"{url}/api/chat", json=body, timeout=None, trust_env=False).raise_for_status()
    text: str = answer.json()["message"]["content"]
    return (block[1] if (block := _BLOCK.search(text)) else text).strip()


async def plain_results(cases: Sequence[Case], databases: Mapping[str, Path], url: str, model: str) -> list[CaseResult]:
    children, parser, results = ChildPool(1), Parser(), []
    try:
        for position, case in enumerate(cases):
            sql = drafted(case, databases[case.db], url, model)
            statements = [sql, case.sql or "", *case.alt_sql]
            given, *golds = [await _rows(one, databases[case.db], children, parser) for one in statements]
            if not (judgement := scoring.gold_fault(golds[0])):
                problem = scoring.mismatch(case, golds, given)
                judgement = scoring.Judgement("wrong" if problem else "right", problem, sql)
            results.append(scoring.result_of(position, case, judgement))
    finally:
        await parser.close()
        await children.close()
    return results


async def _rows(sql: str, database: Path, children: ChildPool, parser: Parser) -> scoring.Rows:
    url = f"sqlite:///{database}"
    provider, dialect = open_provider(Target(url), children), spec_of(url).dialect
    assert dialect
    try:
        result = await provider.read(sql, Limits())
    except ProviderError as failure:
        return scoring.Rows(sql, problem=str(failure))
    finally:
        await provider.close()
    return scoring.Rows(sql, result, facts=await parser.facts(sql, dialect, result))
