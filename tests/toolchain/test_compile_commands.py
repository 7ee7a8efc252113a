"""Each source names its function by a macro, so a flag that is lost shows in the symbols."""

import json
import subprocess
from pathlib import Path

import pytest

from callframe.errors import CallframeError
from callframe.inputs import open_program
from callframe.toolchain.compile_commands.words import split
from callframe.toolchain.options import BuildOptions
from tests.judges import need

FILES = {
    "m.c": "int NAME(void) { return 1; }\n",
    "m.S": ".globl NAME\n.if ON\nNAME: ret\n.endif\n",
    "asm.c": '__asm__(".ifdef ON\\n.globl wanted\\nwanted: ret\\n.endif");\n',
    "m.s": ".globl wanted\n.ifdef ON\nwanted: ret\n.endif\n",
    "m.asm": "section .text\nglobal NAME\nNAME: ret\n",
    "my inc/name.h": "#define NAME wanted\n",
    "my inc/name.inc": "%define NAME wanted\n",
    "build/outer.rsp": "-I'../my inc' @inner.rsp",
    "build/inner.rsp": "-include name.h",
    "build/nasm.rsp": "-d NAME=wanted\n",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("build/wide.rsp").write_text('/I"..\\my inc" /FIname.h', encoding="utf-16")


def opened(name):
    return open_program(name, BuildOptions(compile_commands="build"))


def built(*commands):
    file = commands[0].split()[-1]
    entries = [
        {"directory": str(Path("build").absolute()), "file": file, "command": each} for each in commands
    ]
    Path("build/compile_commands.json").write_text(json.dumps(entries))
    return opened(file[3:])


def names(program):
    return {each.name.lstrip("_") for each in program.symbols if each.exported}


@pytest.mark.parametrize(
    ("command", "abi"),
    [
        ("cc @outer.rsp -c ../m.c", "sysv64"),
        ("cc -Wp,-MD,x.d,-DNAME=wanted -c ../m.c", "sysv64"),
        ("cc '--include=../my inc/name.h' -c ../m.c", "sysv64"),
        (
            "clang -I'../my inc' -Xclang -include-pch -Xclang x.pch -Xclang -include -Xclang name.h ../m.c",
            "sysv64",
        ),
        ("cc -Wa,--defsym,ON=1 -DNAME=wanted -c ../m.S", "sysv64"),
        ("cc -Xassembler --defsym -Xassembler ON=1 -c ../m.s", "sysv64"),
        ("cc -Wa,--defsym=ON=1,--noexecstack -c ../asm.c", "sysv64"),
        ("as --32 --defsym=ON=1 -o m.o ../m.s", "sysv32"),
        ("nasm -f win64 -dNAME=wanted -MD m.d -o m.o ../m.asm", "win64"),
        ("nasm -felf32 -i '../my inc' -p name.inc ../m.asm", "sysv32"),
        ("nasm -f elf64 -@ nasm.rsp ../m.asm", "sysv64"),
        ("env A=b sccache distcc i686-linux-gnu-gcc -DNAME=wanted -c ../m.c", "sysv32"),
        ("gcc -m32 -mpreferred-stack-boundary=4 -DNAME=wanted -c ../m.c", "sysv32"),
        ("riscv-none-elf-gcc -march=rv32imac -mabi=ilp32 -DNAME=wanted -c ../m.c", "ilp32"),
        ("riscv-none-elf-gcc -march=rv64gc -mabi=lp64d -DNAME=wanted -c ../m.c", "lp64d"),
        ("arm-none-eabi-gcc -mcpu=cortex-m0plus -mthumb -DNAME=wanted -c ../m.c", "aapcs32"),
        (
            "arm-none-eabi-gcc -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard -DNAME=wanted ../m.c",
            "aapcs32-vfp",
        ),
        ("aarch64-linux-gnu-gcc -march=armv8.2-a+crc -mgeneral-regs-only -DNAME=wanted -c ../m.c", "aapcs64"),
        ("cc -arch arm64 -DNAME=wanted -c ../m.c", "apple-arm64"),
        (
            r'sccache "C:\Program Files\Hostx64\x86\cl.exe" /nologo -MT -DNAME=wanted /Fom.obj -c ..\m.c',
            "win32",
        ),
        (r"C:\VC\bin\Hostx64\x64\cl.exe @wide.rsp /FS -c ..\m.c", "win64"),
        (r"C:\VC\bin\Hostx64\arm64\cl.exe /D NAME#wanted -c ..\m.c", "win-arm64"),
        (r'C:\mingw\bin\x86_64-w64-mingw32-gcc.exe -I"..\my inc" -include name.h -c ..\m.c', "win64"),
    ],
)
def test_every_way_to_give_a_flag_is_followed(command, abi):
    program = built(command)
    assert (names(program), program.abi.name) == ({"wanted"}, abi)
    assert not any("left out" in note for note in program.notes)


@pytest.mark.parametrize(
    ("start", "flags"),
    [
        ("gcc", "-mindirect-branch=thunk -fipa-pta -fplugin=p.so"),
        ("arm-none-eabi-gcc -mcpu=cortex-m3 -mthumb", "-mslow-flash-data"),
        ("aarch64-linux-gnu-gcc", "-mabi=lp64"),
        (r"C:\VC\Hostx64\x64\cl.exe", "/Gv /RTC1"),
    ],
)
def test_a_flag_that_is_left_out_is_named(start, flags):
    program = built(f"{start} {flags} -DNAME=wanted -Wall -g -c ../m.c")
    assert names(program) == {"wanted"}
    (note,) = (each for each in program.notes if "left out" in each)
    assert set(note.partition(": ")[2].split()) == set(flags.split())


def test_a_second_command_and_a_missing_response_file_are_not_passed_over():
    assert any("only the first" in each for each in built("cc -DNAME=a ../m.c", "cc -DNAME=b ../m.c").notes)
    with pytest.raises(CallframeError, match=r"gone\.rsp"):
        built("cc @gone.rsp ../m.c")
    Path("build/inner.rsp").write_text("@outer.rsp")
    with pytest.raises(CallframeError, match="limit of 8 levels"):
        built("cc @outer.rsp ../m.c")


def test_windows_quoting_undoes_that_of_the_standard_library():
    words = ["a b", '-DS="x y"', "C:\\dir with space\\", "\\\\host\\x", "", 'a\\"b', "it's", '""']
    assert split(subprocess.list2cmdline(words), windows=True) == words


def test_what_cmake_writes():
    Path("CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.18)
        set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
        project(p C ASM)
        set(CMAKE_C_USE_RESPONSE_FILE_FOR_INCLUDES ON)
        add_library(c STATIC m.c)
        target_include_directories(c PRIVATE "my inc")
        target_precompile_headers(c PRIVATE <name.h>)
        add_library(s STATIC m.S)
        target_compile_options(s PRIVATE -Wa,--defsym,ON=1 -Wp,-DNAME=wanted)"""
    )
    command = [
        need("cmake"),
        "-S.",
        "-Bbuild",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        "-DCMAKE_BUILD_TYPE=Release",
    ]
    subprocess.run(command, check=True, capture_output=True)
    for program in map(opened, ("m.c", "m.S")):
        assert names(program) == {"wanted"}
        assert "left out" not in str(program.notes)


def test_what_meson_writes():
    Path("meson.build").write_text(
        """project('p', 'c', 'nasm')
        inc = include_directories('my inc')
        static_library('c', 'm.c', c_args: ['-include', 'name.h', '-DS="a b"'], include_directories: inc)
        static_library('n', 'm.asm', nasm_args: ['-Pname.inc'], include_directories: inc)"""
    )
    subprocess.run([need("meson"), "setup", "build"], check=True, capture_output=True)
    for program in map(opened, ("m.c", "m.asm")):
        assert names(program) == {"wanted"}
        assert "left out" not in str(program.notes)
