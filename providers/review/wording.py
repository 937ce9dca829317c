"""Names and counts as an analyst would say them."""

import re

from sqlglot import exp

from providers.review.block import Block, Source

_LONGEST = 80
_RESULT = re.compile(r"r[0-9]+[a-z]+")  # a stored result's id, which a computation reads as a table
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")


def words(name: str) -> list[str]:
    """In lower case and in the singular."""
    return [_singular(word.lower()) for word in _WORD.findall(name)]


def is_result(name: str) -> bool:
    return bool(_RESULT.fullmatch(name))


def _singular(word: str) -> str:
    if word in ("has", "was", "news"):
        return word
    if word.endswith("ies") and len(word) > 4 and word not in ("movies", "series", "species"):
        return word[:-3] + "y"
    return re.sub(r"(?<=ss)es$|(?<=[cs]h)es$|(?<=x)es$|(?<=\w[^sui])(?<!serie)(?<!specie)s$", "", word)


def noun(source: Source | str, count: int = 1) -> str:
    """What a source's rows are called: "invoice line", or "invoice lines"."""
    name = source if isinstance(source, str) else source.name
    one = " ".join(words(name))
    if len(one) < 3 or is_result(name) or (isinstance(source, Source) and not source.table):
        return f"row{'' if count == 1 else 's'} of {name if one else 'the subquery'}"
    if count == 1 or re.search(r"(people|children|staff|data|series|species)$", one):
        return one
    return (
        one[:-1] + "ies" if re.search(r"[^aeiou]y$", one) else one + ("es" if re.search(r"(s|x|[cs]h)$", one) else "s")
    )


def counted(count: int, source: Source | str = "row") -> str:
    return f"{count:,} {noun(source, count)}"


def agree(count: int, one: str, many: str) -> str:
    return one if count == 1 else many


def rows_called(block: Block) -> Source | str:
    return next(iter(block.sources.values())) if len(block.sources) == 1 else "row"


def shown(block: Block, node: exp.Expr) -> str:
    """A part of the statement, without the quotes and, in a query of one table, the qualifiers that were added."""
    is_in_view = "view" in block.select.root().meta  # whose definition is not shown
    node = node.copy()
    for part in list(node.dfs(prune=lambda part: isinstance(part, exp.Select))):
        if isinstance(part, exp.Select) and part is not node:
            part.replace(exp.Var(this="SELECT …"))
        elif isinstance(part, exp.Column) and (len(block.sources) == 1 or part.table.startswith("_")):
            part.set("table", None)
        elif is_in_view and isinstance(part, exp.Literal):
            part.set("this", "…")
        elif isinstance(part, exp.Identifier):
            part.set("quoted", False)
            if part.arg_key == "table":
                part.set("this", part.meta.get("written", (part.name,))[0])
    return shortened(re.sub(r"\bNOT ([\w.]+) (IN|BETWEEN)\b", r"\1 NOT \2", block.sql(node)))


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
