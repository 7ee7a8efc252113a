"""The JSON of `args`."""

from __future__ import annotations

from typing import Any

from callframe.abi import find_abi
from callframe.abi.signature import Signature
from callframe.api.args import ArgsReport
from callframe.arch import entry_operand
from callframe.arch.cpu import Syntax
from callframe.report.args.text import entry_label
from callframe.report.shared.document import json_document, plain


def _function(signature: Signature, syntax: Syntax) -> Any:
    function = plain(signature)
    del function["presumed"]
    for placement in filter(None, (*function["parameters"], function["result"])):
        del placement["integer"]
        for piece in placement["pieces"]:
            del piece["stack" if piece["register"] else "register"]
        stacked = [piece["stack"] for piece in placement["pieces"] if "stack" in piece]
        abi = find_abi(signature.abi)
        placement["stack_operand"] = entry_operand(stacked[0], abi, syntax) if stacked else None
    return function


def args_document(report: ArgsReport, *, syntax: Syntax = "att") -> str:
    abis = [
        {
            "abi": entry.abi,
            "mingw": entry.mingw,
            "system": find_abi(entry_label(entry)).system,
            "functions": [_function(each, syntax) for each in entry.functions],
        }
        for entry in report.abis
    ]
    left_out = [{"abi": abi, "reason": reason} for abi, reason in report.left_out]
    return json_document({"abis": abis, "left_out": left_out, "errors": report.errors})
