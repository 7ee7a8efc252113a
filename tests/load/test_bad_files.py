import subprocess
import sys
from collections import Counter

import pytest

from benchmarks.fuzz_binaries import build_samples, read_everything, trials
from callframe.abi import find_abi
from callframe.errors import CallframeError
from callframe.load import identify, load
from tests.judges import need
from tests.load.building import SWITCH, binutil, opened, with_clang, with_gcc

TINY = "int f(void) { return 1; }"


@pytest.fixture(scope="module")
def samples():
    need("ld64.lld-19"), need("llvm-lipo-19")
    return build_samples()


def test_whole_samples_load(samples):
    for name, data in samples.items():
        assert identify(data[:64]) == identify(data) is not None
        read_everything(data, name)


def test_a_seeded_slice_of_the_fuzzer(samples):
    outcomes = Counter(trial.outcome for trial in trials(samples, 1200, seed=2))
    assert outcomes.keys() == {"loaded", "refused"}


@pytest.mark.parametrize(
    "name",
    ["mingw32.obj", "msvc64.dll", "bare.so", "x86.o", "coff.lib", "mac-x64.o", "mac-x64.dylib", "arm64.dll"],
)
def test_no_cut_file_loads(samples, name):
    for length in range(len(samples[name])):
        with pytest.raises(CallframeError):
            read_everything(samples[name][:length], name)


@pytest.mark.parametrize(
    ("triple", "flag", "named"),
    [
        ("mipsel-linux-gnu", "-O1", "code for MIPS"),
        ("thumbv7-windows-msvc", "-O1", "32-bit Arm in PE or COFF"),
        ("armv7-apple-ios", "-O1", "32-bit Arm in Mach-O"),
        ("arm64_32-apple-watchos", "-O1", "arm64_32 in Mach-O"),
        ("powerpc-linux-gnu", "-O1", "big-endian PowerPC"),
        ("x86_64-linux-gnux32", "-O1", "x32"),
        ("riscv64", "-march=rv64e", "lp64e"),
        ("i386-apple-macos", "-O1", "32-bit x86 in Mach-O"),
        ("wasm32", "-O1", "WebAssembly"),
        ("x86_64-linux-gnu", "-flto", "LLVM bitcode.*without -flto"),
    ],
)
def test_what_is_not_supported_is_named(tmp_path, triple, flag, named):
    data = with_clang(tmp_path, triple, TINY, flag).read_bytes()
    assert identify(data)
    with pytest.raises(CallframeError, match=f"^a.o: .*{named}"):
        load(data, "a.o")


@pytest.mark.parametrize(
    ("sample", "offset", "machine", "named"),
    [
        ("x64.o", 18, 999, "ELF machine 999"),
        ("x64.o", 18, 3, "ELF machine 3"),
        ("mingw32.obj", 0, 0x5064, "RISC-V in PE or COFF"),
    ],
)
def test_a_machine_without_relocations_is_named(samples, sample, offset, machine, named):
    data = bytearray(samples[sample])
    data[offset : offset + 2] = machine.to_bytes(2, "little")
    with pytest.raises(
        CallframeError, match=f"code for {named} is not supported: callframe reads x86.*RISC-V"
    ):
        load(bytes(data), "a.o")


@pytest.mark.parametrize("abi", ["sysv64", "win64", "win32"])
def test_gcc_link_time_code_is_named(tmp_path, abi):
    with pytest.raises(CallframeError, match="no machine code yet"):
        opened(with_gcc(tmp_path, abi, TINY, "-c", "-flto"))


def test_a_java_class_is_no_universal_binary():
    assert identify(bytes.fromhex("cafebabe00000002")) == "universal"
    assert identify(bytes.fromhex("cafebabe00000034")) == "Java class"


@pytest.mark.parametrize("abi", ["sysv64", "win64"])
def test_a_file_of_debug_information_is_named(tmp_path, abi):
    path = with_gcc(tmp_path, abi, TINY, "-shared", "-g", output="a.dll")
    binutil(abi, "objcopy", "--only-keep-debug", path)
    with pytest.raises(CallframeError, match="debug information and no code"):
        opened(path)


@pytest.mark.parametrize("text", ["", "MZ_table: ret\n", "dP: ret\n", "BC: nop\n", "PK = 3\n", "\ufeffret\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_text_is_no_binary(text, encoding):
    assert identify(text.encode(encoding)) is None


def test_a_chosen_abi_must_suit_the_cpu(samples):
    assert load(samples["x64.o"], "a.o", find_abi("win64")).abi.name == "win64"
    with pytest.raises(CallframeError, match="holds x86-64 code, but the ABI lp64d is for riscv64"):
        load(samples["x64.o"], "a.o", find_abi("lp64d"))


def test_loading_and_lines_import_no_library(tmp_path):
    path = with_clang(tmp_path, "x86_64-linux-gnu", SWITCH, "-g")
    script = """
import sys
from callframe.load import load
program = load(open(sys.argv[1], "rb").read(), "a.o")
assert program.line_at(program.unwind[0].start)
assert not {"elftools", "demangle", "zipfile"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, path], check=True)
