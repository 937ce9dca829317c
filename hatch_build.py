"""Compiles the sources for an editable install, as pip does for any other.

Where Python may not write bytecode, each command would otherwise spend half a second compiling them again.
"""

import compileall
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Bytecode(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            for name in self.build_config.only_include:
                path = Path(self.root, name)
                (compileall.compile_dir if path.is_dir() else compileall.compile_file)(path, quiet=1)
