"""Emitted files assemble as they are, and the three x86 spellings are one function."""

import re

import pytest

from callframe import emit
from callframe.abi import ABIS
from tests.emitter.assemblers import assemble, binutil, output_of
from tests.emitter.requests import emitted_with_body, random_request
from tests.judges import gcc

X86 = ["sysv64", "win64", "sysv32", "win32"]


@pytest.mark.parametrize("abi", ABIS)
def test_a_file_assembles_with_a_body_and_without(abi, tmp_path):
    for seed in range(6):
        syntax = ("att", "intel")[seed % 2]
        function, text = emitted_with_body(random_request(abi, seed), syntax)
        for assembler in ("gas", "clang"):
            assemble(assembler, abi, text if seed else function.text, tmp_path / "f.o")


def instructions(abi, path):
    listing = output_of(binutil(abi, "objdump"), "-d", "--no-show-raw-insn", path)
    code = [re.sub(r"^(call|j\w+) .*", r"\1", line) for line in re.findall(r":\t(.*)", listing)]
    return [line for line in code if line != "nop"]


def unwind_data(abi, path):
    if abi == "win64":
        report = output_of(binutil(abi, "objdump"), "-p", path)
        return re.findall(r"(?:Nbr codes|pc\+0x).*", report)
    if abi == "win32":
        return []
    table = output_of(binutil(abi, "readelf"), "--debug-dump=frames-interp", path).partition("FDE")[2]
    return re.findall(r"^[0-9a-f]{8,} +([re].*)", table, re.MULTILINE)


@pytest.mark.parametrize("abi", X86)
def test_nasm_and_intel_give_the_code_and_unwind_data_of_att(abi, tmp_path):
    described = 0
    for seed in range(12):
        request = random_request(abi, seed)
        request["frame_pointer"] = emit(**request, syntax="nasm").frame.frame_pointer is not None
        found = []
        for syntax in ("att", "intel", "nasm"):
            text = emit(**request, syntax=syntax).text
            path = assemble("nasm" if syntax == "nasm" else "gas", abi, text, tmp_path / "f.o")
            found.append((instructions(abi, path), unwind_data(abi, path)))
        assert found[0] == found[1] == found[2], request
        described += bool(found[0][1])
    assert described or abi == "win32"


def test_names_in_comments_are_no_directives_to_the_preprocessor(tmp_path):
    source = tmp_path / "f.S"
    source.write_text(emit(prototype="int error(int line, int include, int define)").text)
    output_of(*gcc("sysv64"), "-c", source, "-o", tmp_path / "f.o")


@pytest.mark.parametrize("name", ["rax", "byte", "rel", "times"])
def test_nasm_takes_a_reserved_word_as_a_name(name, tmp_path):
    path = assemble("nasm", "sysv64", emit(name, calls="wait", syntax="nasm").text, tmp_path / "f.o")
    assert f" T {name}\n" in output_of(binutil("sysv64", "nm"), path)
