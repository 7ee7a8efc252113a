"""Mach-O files, against what LLVM's tools read from them, and AArch64's relocations in COFF too."""

import re
import struct
import zipfile

import capstone
import pytest

import callframe
from callframe.errors import CallframeError
from callframe.load import load
from callframe.load.macho.chained import chained_fixups
from callframe.toolchain.tools import embedded
from callframe.unwind.memory import Cursor
from tests.load.building import (
    address_of,
    assembled,
    launcher,
    linked_for_apple,
    llvm,
    number_at,
    opened,
    run,
    with_clang,
)

CPUS = ("x86_64", "arm64")
SOURCE = """
extern "C" int use(void *), shared;
extern __thread int distant;
__thread int counter;
int *third = &shared + 3;
struct Guard { int depth; ~Guard() { use(this); } };
inline int twice(int n) { char text[9]; return 2 * use(text) + n; }
static int quiet(int n) { return n * shared; }
int (*hooks[])(int) = {twice, quiet};
int first = use(0);
extern "C" int next(int a, int b, int c) { return counter++ + distant + a * b + c; }
extern "C" int pick(int n) {
    Guard guard{n};
    char buffer[40];
    switch (n) {
    case 0: return use(buffer);
    case 1: return hooks[1](3) + 1;
    case 2: shared = 9; return 5;
    case 3: try { return use(0); } catch (...) { return 7; }
    case 4: return twice(n) - 4;
    }
    return 0;
}
int main() { return pick(shared); }
"""
LOSES = {"x86_64": "xorl %ebx, %ebx", "arm64": "mov x19, #0"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    found = {}
    for cpu in CPUS:
        folder, triple = tmp_path_factory.mktemp(cpu), f"{cpu}-apple-macos12"
        other = with_clang(folder, triple, "__thread int distant;", output="other.o")
        other = linked_for_apple(other, cpu, "-dylib", output="other.dylib")
        path = with_clang(folder, triple, SOURCE, "-O2", "-g", name="input.cpp", output="a.o")
        found[cpu] = {
            "object": path,
            "library": linked_for_apple(path, cpu, other, "-dylib", "-no_fixup_chains", output="a.dylib"),
            "chained": linked_for_apple(path, cpu, other, "-fixup_chains", output="a.out"),
            "faulty": with_clang(
                folder, triple, f".globl _f\n_f: {LOSES[cpu]}\nret\n", name="f.s", output="f.o"
            ),
        }
        found[cpu]["stripped"] = folder / "stripped"
        llvm("strip", found[cpu]["chained"], "-o", folder / "stripped")
    return found


def _listed(path, *options):
    return llvm("objdump", "--macho", *options, path)


def _bound(program, place):
    target = program.pointers[place]
    address = max(each for each in program.externals if each <= target)
    return program.externals[address].name, target - address


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("form", ["object", "library", "chained", "stripped"])
def test_every_function_is_found_and_passes(files, cpu, form):
    report = callframe.check(files[cpu][form], jobs=1)
    symbols = llvm("nm", "-m", files[cpu]["chained" if form == "stripped" else form])
    names = re.findall(r"(\w+) \(__TEXT,__(?:text|StaticInit)\).* (_\S+)\n", symbols)
    assert len(report.functions) == len([name for _, name in names if name != "__mh_execute_header"]) > 5
    assert {(each.verdict, each.findings) for each in report.functions} == {("ok", ())}
    assert report.files[0].reached_bytes > 0.95 * report.files[0].code_bytes


@pytest.mark.parametrize("cpu", CPUS)
def test_dyld_info_matches_llvm(files, cpu):
    path = files[cpu]["library"]
    program = opened(path)
    listing = _listed(path, "--rebase", "--bind", "--lazy-bind", "--weak-bind")
    assert set(program.pointers) == {int(each, 16) for each in re.findall(r" 0x(\w+) ", listing)}
    binds = re.findall(r"0x(\w+) (?:pointer +(\d+) )?.* (_\w+)\n", listing)
    assert len(binds) > 8
    for place, addend, name in binds:
        assert name == "_distant" or _bound(program, int(place, 16)) == (name, int(addend or 0))
    exports = re.findall(r"0x(\w+) +(\S+)( \[weak)?", _listed(path, "--exports-trie"))
    exported = {(each.address, each.name, each.interposable) for each in program.symbols if each.exported}
    assert exported == {(int(address, 16), name, bool(weak)) for address, name, weak in exports}
    assert program.function_starts == [
        int(each, 16) for each in _listed(path, "--function-starts").split()[1:]
    ]


@pytest.mark.parametrize("cpu", CPUS)
def test_chained_fixups_match_llvm(files, cpu):
    path = files[cpu]["chained"]
    program = opened(path)
    rows = [line.split() for line in _listed(path, "--dyld-info").splitlines()[3:]]
    assert {row[4] for row in rows} == {"bind", "rebase"} and len(rows) == len(program.pointers)
    for _, _, place, _, kind, *rest in rows:
        if kind == "rebase":
            assert program.pointers[int(place, 16)] == int(rest[0], 16)
        elif rest[2] != "_distant":
            assert _bound(program, int(place, 16)) == (rest[2], int(rest[0], 16))
    assert program.entry == address_of(program, "main")
    assert [each.name for each in program.symbols if each.address in program.initializers] == [
        "__GLOBAL__sub_I_input.cpp"
    ]


@pytest.mark.parametrize(("form", "plain"), [(1, 0x1000_2000), (9, 0x2000), (12, 0x2000)])
def test_signed_pointers_lose_their_keys(form, plain):
    """No linker here writes arm64e, so these words follow dyld's fixup-chains.h."""
    step, bind, signed, key = 1 << 51, 1 << 62, 1 << 63, 0x5BEEF << 32
    words = [step | plain, step | signed | key | 0x3000, step | bind | 0x7FFF8 << 32, signed | bind | key]
    table = struct.pack("<7I", 0, 28, 60, 64, 1, 1, 0) + struct.pack("<II", 1, 8)
    table += struct.pack("<IHHQIHH", 24, 0x4000, form, 0x4000, 0, 1, 0) + struct.pack("<I", 1) + b"_x\0"
    fixups = chained_fixups(Cursor(table, ""), 0x1000_0000, lambda place: words[place % 0x4000 // 8])
    assert [each[1:] for each in fixups] == [(0x1000_2000,), (0x1000_3000,), ("_x", -8), ("_x", 0)]


@pytest.mark.parametrize("cpu", CPUS)
def test_an_object_has_its_lines_variables_and_landing_pads(files, cpu):
    program = opened(files[cpu]["object"])
    pick = address_of(program, "pick")
    line = next(number for number, text in enumerate(SOURCE.split("\n"), 1) if "int pick" in text)
    assert program.line_at(pick).line == line
    assert ("buffer", 40) in {(each.name, each.size) for each in program.debug.variables(pick)}
    for each in (program, opened(files[cpu]["library"])):
        entry = each.unwind_at(address_of(each, "pick"))
        assert {entry.start < pad.target < entry.end for pad in entry.landing_pads()} == {True}


def test_tables_in_code_are_data(files):
    for form in ("object", "library"):
        path = files["x86_64"][form]
        program, listing = opened(path), _listed(path, "--data-in-code")
        expected = [(int(start, 16), int(size)) for start, size in re.findall(r"0x(\w+) +(\d+)", listing)]
        assert expected == [(program.printed_address(a), b - a) for a, b in program.data_in_code] != []


DATA = ".data\n.p2align 4\n.space 4080\n_x: .space 64\n_p: .quad _x + 8\n.long _f - _p\n"


def _targets(program, cpu, count):
    """What the first instructions of f refer to, as capstone decodes them."""
    start = address_of(program, "f")
    code = program.section_at(start).data
    if cpu == "x86_64":
        found = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64).disasm(code, start, count)
        return [
            each.address + each.size + int(re.search(r"rip (. \w+)", each.op_str)[1].replace(" ", ""), 0)
            for each in found
        ]
    found = capstone.Cs(capstone.CS_ARCH_AARCH64, capstone.CS_MODE_ARM).disasm(code, start, 2 * count)
    numbers = [int((re.findall(r"\b(0x\w+|\d+)\]?$", each.op_str) or ["0"])[0], 0) for each in found]
    return [page + offset for page, offset in zip(numbers[::2], numbers[1::2], strict=True)]


@pytest.mark.parametrize(
    ("triple", "code"),
    [
        (
            "x86_64-apple-macos",
            "lea _x+24(%rip), %rax\nmovl $7, _x+32(%rip)\nmovb $7, Lx(%rip)\nmovq _g@GOTPCREL(%rip), %rax",
        ),
        (
            "arm64-apple-macos",
            "adrp x0, _x@PAGE+24\nadd x0, x0, _x@PAGEOFF+24\n"
            "adrp x0, _x@PAGE+32\nldr q0, [x0, _x@PAGEOFF+32]\n"
            "adrp x0, Lx@PAGE\nldrh w0, [x0, Lx@PAGEOFF]\nadrp x0, _g@GOTPAGE\nldr x0, [x0, _g@GOTPAGEOFF]",
        ),
        (
            "aarch64-windows-msvc",
            "adrp x0, _x+24\nadd x0, x0, :lo12:_x+24\nadrp x0, _x+32\nldr q0, [x0, :lo12:_x+32]\n"
            "adrp x0, Lx\nldrh w0, [x0, :lo12:Lx]\nadrp x0, __imp__g\nldr x0, [x0, :lo12:__imp__g]",
        ),
    ],
)
def test_relocations_reach_their_targets(tmp_path, triple, code):
    program = assembled(
        tmp_path, triple, f"_f:\n{code}\n" + DATA.replace(".data\n", ".data\n.short 0\nLx:\n")
    )
    f, x, p = (address_of(program, name) for name in "fxp")
    *direct, slot = _targets(program, triple.partition("-")[0], 4)
    assert direct == [x + 24, x + 32, program.section_at(x).address + 2]
    assert program.externals[program.bound_slots[slot]].name == "_g"
    assert (program.pointers[p], number_at(program, p + 8, 4)) == (x + 8, f - p)


def test_each_slice_is_checked_or_chosen(files, tmp_path):
    for cpu in CPUS:
        run(*embedded("ar"), "--format=darwin", "rcs", tmp_path / f"{cpu}.a", files[cpu]["faulty"])
    llvm("lipo", "-create", *(f"{cpu}.a" for cpu in CPUS), "-output", "fat.a", cwd=tmp_path)
    llvm(
        "lipo", "-create", "-fat64", *(files[cpu]["faulty"] for cpu in CPUS), "-output", "fat.o", cwd=tmp_path
    )
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as wheel:
        wheel.write(tmp_path / "fat.o", "fat.o")
    for name, member in (("fat.a", "fat.a({})(f.o)"), ("a.whl", "a.whl(fat.o)({})")):
        for abi, cpus in ((None, CPUS), ("sysv64", CPUS[:1]), ("apple-arm64", CPUS[1:])):
            report = callframe.check(tmp_path / name, abi=abi, jobs=1)
            assert {each.path for each in report.files} == {
                f"{tmp_path}/{member.format(cpu)}" for cpu in cpus
            }
            assert [(each.name, each.verdict) for each in report.functions] == [("_f", "violation")] * len(
                cpus
            )
    with pytest.raises(CallframeError, match="holds code for x86_64 and arm64, but the ABI lp64d"):
        callframe.check(tmp_path / "fat.o", abi="lp64d")


@pytest.mark.parametrize("cpu", CPUS)
def test_callers_may_rely_on_the_wrapper_of_a_thread_local(tmp_path, cpu):
    text = """struct S { S(); ~S(); long v; }; extern thread_local S far; thread_local S near;
    long f(long a, long b, long c, long d) { return far.v * a + b * c + near.v * d; }
    long g(long a) { S guard; return far.v + near.v + a; }"""
    report = callframe.check(with_clang(tmp_path, f"{cpu}-apple-macos12", text, "-O2", name="a.cpp"))
    assert {(each.verdict, each.findings) for each in report.functions} == {("ok", ())}


def test_a_hidden_helper_is_followed_into_another_object(tmp_path):
    helper = ".globl _g\n.private_extern _g\n_g: mov $1, %r10d\nret\n"
    caller = ".globl _f\n_f: push %rax\ncall _g\nmov (%r10), %eax\npop %rcx\nret\n"
    paths = [
        with_clang(tmp_path, "x86_64-apple-macos", text, name="a.s", output=name)
        for name, text in (("f.o", caller), ("g.o", helper))
    ]
    found = {each.name: each.verdict for each in callframe.check(paths, jobs=1).functions}
    assert found == {"_f": "ok", "_g": "ok"}
    assert callframe.check(paths[0]).functions[0].verdict != "ok"


@pytest.mark.parametrize("abi", [None, "sysv64"])
def test_c_names_find_their_symbols(tmp_path, abi):
    text = ".globl _f, _start\n_f: push %rax\ncall _printf\npop %rcx\nret\n_start: xor %ebx, %ebx\nret\n"
    path = with_clang(tmp_path, "x86_64-apple-macos", text, name="a.s")
    found = {each.name: [f.rule for f in each.findings] for each in callframe.check(path, abi=abi).functions}
    assert found == {"_f": ["variadic-call"], "_start": ["callee-saved"]}
    assert [each.name for each in callframe.frames(path, abi=abi, functions=["f"]).functions] == ["_f"]


@pytest.mark.parametrize(
    ("offset", "value", "message"),
    [
        (4, 0x01000012, "code for 64-bit PowerPC in Mach-O"),
        (12, 4, "Mach-O core dump"),
        (12, 10, "debug information and no code"),
        (16, 0xFFFFFFFF, "load command is cut short"),
        (36, 0, "load command is cut short"),
    ],
)
def test_a_header_that_cannot_be_followed_is_named(files, offset, value, message):
    data = bytearray(files["arm64"]["library"].read_bytes())
    struct.pack_into("<I", data, offset, value)
    with pytest.raises(CallframeError, match=message):
        load(bytes(data), "a")


def test_hybrid_code_is_refused_by_name(tmp_path):
    with pytest.raises(CallframeError, match="code for ARM64EC"):
        opened(with_clang(tmp_path, "arm64ec-windows-msvc", "int f(void) { return 1; }"))
    path = launcher("t64-arm.exe")
    address = int(re.search(r"LoadConfigTableRVA: (\w+)", llvm("readobj", "--file-headers", path))[1], 16)
    program = opened(path)
    section = program.section_at(program.image_base + address)
    configuration = section.data[program.image_base + address - section.address :][:0xC8]
    with pytest.raises(CallframeError, match="ARM64EC or ARM64X"):
        load(program.image.replace(configuration + b"\0", configuration + b"\1"), "a.exe")
