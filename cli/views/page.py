"""Writes to a terminal in colour and to its width, or to a pipe as plain, unwrapped lines."""

from rich.console import Console, RenderableType
from rich.text import Text

from cli.text import flowed, inert

GOOD, BAD, WARNING, QUIET, ALARM = "green", "bold red", "yellow", "dim", "bold reverse red"
TONES = {"good": GOOD, "plain": QUIET, "warn": WARNING, "bad": BAD}
_UNWRAPPED = 1_000_000


def sentence(text: str, style: str = "") -> Text:
    return Text(flowed(text), style)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Left to the command, since rich would exit with 1."""
        raise BrokenPipeError


class Page:
    def __init__(self, *, stderr: bool = False) -> None:
        self.console = _Console(stderr=stderr, markup=False, emoji=False, highlight=False)
        self.is_terminal = self.console.is_terminal
        self.width = max(self.console.width, 20) if self.is_terminal else _UNWRAPPED
        self._is_blank = True

    def put(self, content: RenderableType, indent: int = 0, mark: Text | None = None, *, gutter: bool = False) -> None:
        """Later lines hang clear of `mark`, so that no foreign text can stand where a mark does."""
        mark = mark or Text()
        options = self.console.options.update(width=max(self.width - indent - mark.cell_len, 8))
        for number, segments in enumerate(self.console.render_lines(content, options, pad=False)):
            lead = mark if gutter or not number else " " * mark.cell_len
            line = Text.assemble(" " * indent, lead, *((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            self.console.print(line, soft_wrap=True)
        self._is_blank = False

    def say(self, text: str, style: str = "", indent: int = 0) -> None:
        self.put(sentence(text, style), indent)

    def gap(self) -> None:
        if not self._is_blank:
            self.console.print()
        self._is_blank = True

    def heading(self, title: str, remark: str = "") -> None:
        self.gap()
        self.put(Text.assemble(sentence(title, "bold"), "  ", sentence(remark, QUIET)))

    def quote(self, text: str, indent: int = 0) -> None:
        """Words that nothing has checked. Every line of them carries the gutter."""
        self.put(Text(inert(text).strip("\n")), indent, Text("│ ", QUIET), gutter=True)

    def sql(self, statement: str, indent: int = 0, *, to_copy: bool = False) -> None:
        """A statement `to_copy` is left for the terminal to wrap, since a line break of ours could change it."""
        code = Text(inert(statement).strip())
        if self.is_terminal:
            from rich.syntax import Syntax

            coloured = Syntax("", "sql", theme="ansi_dark").highlight(code.plain)
            if coloured.plain.rstrip() == code.plain:  # only the colours are taken, since Syntax crops long lines
                code.spans = coloured[: len(code)].spans
        if not to_copy:
            self.put(code, indent)
            return
        for line in code.split():
            self.console.print(Text.assemble(" " * indent, line), soft_wrap=True)
        self._is_blank = False
