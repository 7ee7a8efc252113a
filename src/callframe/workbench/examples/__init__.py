"""The programs that the page offers to start from. `index.toml` lists them."""

from __future__ import annotations

import tomllib
from importlib.resources import files
from typing import NamedTuple


class Example(NamedTuple):
    title: str
    file: str
    text: str
    call: str = ""
    second_abi: str = ""
    simulator: str = ""
    stdin: str = ""
    warms_up: bool = False
    """A worker builds it as it starts. One for each language and decoder will do."""


def examples() -> list[Example]:
    folder = files(__name__)
    index = tomllib.loads(folder.joinpath("index.toml").read_text("utf-8"))
    return [
        Example(text=folder.joinpath(each["file"]).read_text("utf-8"), **each) for each in index["example"]
    ]
