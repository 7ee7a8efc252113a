"""Attributes that change a function's convention, held against the code that Clang and GCC make."""

import json
import re
import subprocess

import pytest

import callframe
from callframe import CallframeError
from callframe.abi import abi_of, find_abi
from callframe.prototype import parse_signatures
from callframe.report.args.json import args_document
from callframe.toolchain import tools
from callframe.toolchain.target import target_flags
from tests.judges import gcc

SAVES_ALL = "no_caller_saved_registers"
GENERAL = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", *(f"r{n}" for n in range(8, 16))]
VECTORS = [f"xmm{n}" for n in range(16)]
TYPES = "struct pair { long long a, b; }; struct big { long long a[4]; };\n"
RESULTS = ["void", "int", "double", "struct pair", "struct big"]


def clang(abi):
    return [*tools.embedded("clang"), *target_flags(find_abi(abi))]


def assembly(command, source, *flags):
    arguments = [*command, "-w", "-O1", "-fno-pic", *flags, "-S", "-xc", "-", "-o", "-"]
    return subprocess.run(arguments, input=source, text=True, capture_output=True, check=True).stdout


def verdicts(path, **options):
    (file,) = callframe.check([path], **options).files
    return {each.name: each.verdict for each in file.functions}


@pytest.fixture
def write(tmp_path):
    def written(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return written


def clobbering(attribute, result, name="f", registers=GENERAL + VECTORS):
    listed = ", ".join(f'"{each}"' for each in registers)
    leave = "" if result == "void" else f"return ({result}){{0}};"
    return (
        f'__attribute__(({attribute})) {result} {name}(int a) {{ asm volatile("" ::: {listed}); {leave} }}\n'
    )


def saved(listing):
    prologue = listing.partition("#APP")[0]
    return set(re.findall(r"(?:push[ql]|movaps)\s+%(\w+)", prologue))


@pytest.mark.parametrize("abi", ["sysv64", "win64"])
@pytest.mark.parametrize("attribute", ["preserve_most", "preserve_all", "preserve_none", SAVES_ALL])
@pytest.mark.parametrize("result", RESULTS)
def test_preserved_registers_are_those_that_clang_saves(abi, attribute, result):
    source = TYPES + clobbering(attribute, result)
    listing = assembly(clang(abi), source)
    # A push that only makes room has no pop.
    restored = set(re.findall(r"popq\s+%(\w+)", listing)) | set(VECTORS)
    (signature,) = parse_signatures(source, abi)
    assert {name for name, _ in abi_of(signature).preserved} == saved(listing) & restored


@pytest.mark.parametrize("attribute", ["preserve_most", "preserve_all", "preserve_none", SAVES_ALL])
def test_hand_written_code_must_keep_what_clang_saves(write, attribute):
    owed = saved(assembly(clang("sysv64"), clobbering(attribute, "int")))
    names = [each for each in GENERAL + VECTORS if each != "rax"]
    header = write("f.h", "".join(f"__attribute__(({attribute})) int f_{each}(int a);\n" for each in names))
    bodies = (
        f".globl f_{each}\nf_{each}: {'p' * ('mm' in each)}xor %{each}, %{each}\nmov $1, %eax\nret\n"
        for each in names
    )
    found = verdicts(write("f.s", "".join(bodies)), abi="sysv64", headers=[header])
    assert found == {f"f_{each}": "violation" if each in owed else "ok" for each in names}


def test_a_hand_written_caller_may_keep_only_what_is_preserved(write):
    header = write("f.h", "__attribute__((preserve_most)) void slow(void); void plain(void);")
    cases = {"kept": ("rsi", "slow"), "scratch": ("r11", "slow"), "usual": ("rsi", "plain")}
    text = "".join(
        f".globl {name}\n{name}: push %rbx\nmov %rdi, %{register}\ncall {callee}\n"
        f"mov (%{register}), %rax\npop %rbx\nret\n"
        for name, (register, callee) in cases.items()
    )
    found = verdicts(write("f.s", text), abi="sysv64", headers=[header])
    assert found == {"kept": "ok", "scratch": "violation", "usual": "violation"}


def callers_and_callees(attribute):
    source = TYPES + "void plain(void);\n"
    for number, result in enumerate(RESULTS):
        leave = "" if result == "void" else f"return ({result}){{0}};"
        source += f"""
        __attribute__(({attribute})) {result} far{number}(int, long long);
        __attribute__(({attribute})) {result} near{number}(int a) {{ plain(); {leave} }}
        int keeps{number}(int a, int b, int c, int d, double x)
        {{ far{number}(a, b); return a * b + c * d + x; }}
        """
    return source


@pytest.mark.parametrize("abi", ["sysv64", "win64"])
@pytest.mark.parametrize("attribute", ["preserve_most", "preserve_all", "preserve_none", SAVES_ALL])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_what_clang_compiles_is_ok(write, abi, attribute, level):
    found = verdicts(write("f.c", callers_and_callees(attribute)), abi=abi, flags=[level])
    if (attribute, level) == (SAVES_ALL, "-O2"):
        # Clang keeps a value in rax across this call, although its own callee puts the hidden pointer there.
        in_memory = ["keeps4", "keeps3"] if abi == "win64" else ["keeps4"]
        assert {found.pop(name) for name in in_memory} == {"undecided"}
    assert set(found.values()) == {"ok"}, found


@pytest.mark.parametrize("abi", ["sysv64", "sysv32"])
def test_gcc_saves_no_vector_registers(write, abi):
    source = callers_and_callees(SAVES_ALL).replace("double", "char")
    options = {"abi": abi, "cc": gcc(abi)[0], "flags": ["-mgeneral-regs-only"]}
    assert set(verdicts(write("f.c", source), **options).values()) == {"ok"}


@pytest.mark.parametrize("attribute", ["preserve_most", "preserve_all", "preserve_none"])
def test_dwarf_names_the_convention(write, tmp_path, attribute):
    source = write("f.c", callers_and_callees(attribute) + clobbering(attribute, "int", "busy"))
    subprocess.run([*clang("sysv64"), "-O2", "-g", "-c", source, "-o", tmp_path / "f.o"], check=True)
    assert set(verdicts(tmp_path / "f.o").values()) == {"ok"}


def test_dwarf_speaks_where_libclang_takes_another_branch(write):
    source = "#if __clang_major__ >= 19\n#define CC preserve_none\n#else\n#define CC\n#endif\n"
    assert verdicts(write("f.c", source + clobbering("CC", "int")), abi="sysv64") == {"f": "ok"}


@pytest.mark.parametrize("abi", ["sysv64", "win64"])
@pytest.mark.parametrize("attribute", ["preserve_most", "preserve_none"])
def test_arguments_are_where_clang_puts_them(abi, attribute):
    values = [100 + number for number in range(14)]
    source = f"__attribute__(({attribute})) void f({', '.join(['long long'] * 14)});"
    listing = assembly(clang(abi), f"{source} int g(void) {{ f({str(values)[1:-1]}); return 0; }}")
    theirs = {}
    for value, place in re.findall(r"mov[lq]\s+\$(1\d\d), (\S+)", listing):
        is_register = place.startswith("%")
        theirs[int(value)] = "r" + place[2:].rstrip("d") if is_register else int(place.partition("(")[0] or 0)
    pushed = re.findall(r"pushq\s+\$(1\d\d)", listing)
    theirs |= {int(value): 8 * slot for slot, value in enumerate(reversed(pushed))}
    (signature,) = parse_signatures(source, abi)
    ours = [each.pieces[0].register or each.pieces[0].stack for each in signature.parameters]
    assert ours == [theirs[value] for value in values]


@pytest.mark.parametrize("abi", ["sysv32", "win32"])
def test_sseregparm_is_as_gcc_has_it(abi):
    declaration = "__attribute__((sseregparm)) double f(float, int, double, double, double);"
    source = f"{declaration} float a; int b; double c, d, e, r; void g(void) {{ r = f(a, b, c, d, e); }}"
    listing = assembly(gcc(abi), source, "-msse2")
    before, _, after = listing.partition("\tcall")
    loads = re.findall(r"movs[sd]\s+_?([a-e]), %(xmm\d)", before)
    theirs = {name: register for name, register in loads if f"%{register}, " not in before}
    (signature,) = parse_signatures(declaration, abi.replace("win", "mingw"))
    assert [each.pieces[0].register for each in signature.parameters] == list(map(theirs.get, "abcde"))
    assert signature.result.pieces[0].register == ("st0" if "fstp" in after else "xmm0")


@pytest.mark.parametrize("abi", ["sysv32", "win32"])
@pytest.mark.parametrize("attribute", ["", "stdcall,", "regparm(1),"])
@pytest.mark.parametrize("pops", [0, 1])
def test_the_hidden_pointer_is_popped_as_by_gcc(abi, attribute, pops):
    attributes = f"__attribute__(({attribute} callee_pop_aggregate_return({pops})))"
    source = f"{TYPES} {attributes} struct big f(void) {{ return (struct big){{1}}; }}"
    theirs = re.search(r"\tret(?:\s+\$(\d+))?", assembly(gcc(abi), source))[1] or 0
    assert parse_signatures(source, abi.replace("win", "mingw"))[0].callee_pops == int(theirs)


@pytest.mark.parametrize("abi", ["sysv32", "win32"])
def test_what_gcc_compiles_is_ok_and_clang_ignores_is_no_violation(write, abi):
    source = f"""{TYPES}
    #define SSE __attribute__((sseregparm))
    #define POPS(n) __attribute__((callee_pop_aggregate_return(n)))
    SSE double far(double, float); POPS(0) struct big keeps(int); POPS(1) struct big pops(int);
    SSE double near(double a, float b) {{ return far(a, b) * a; }}
    POPS(0) struct big own0(int a) {{ struct big r = pops(a); r.a[0] += keeps(a).a[1]; return r; }}
    POPS(1) struct big own1(int a) {{ struct big r = keeps(a); r.a[0] += pops(a).a[1]; return r; }}
    double user(double a) {{ return far(a, 1) + far(a, 2); }}
    """
    path = write("f.c", source)
    assert set(verdicts(path, cc=gcc(abi)[0], flags=["-msse2"]).values()) == {"ok"}
    assert "violation" not in verdicts(path, abi=abi).values()


@pytest.mark.parametrize("abi", ["sysv64", "win64", "win32"])
@pytest.mark.parametrize("attribute", ["gcc_struct", "ms_struct", "__gcc_struct__, packed", "unused"])
def test_bit_fields_are_laid_out_as_by_gcc(abi, attribute):
    types = f"""struct __attribute__(({attribute})) bits {{ char a : 4; int b : 4; char c; }};
    struct outer {{ struct bits inner; char d; }};"""
    listing = assembly(gcc(abi), types + "int size = sizeof(struct outer);")
    (signature,) = parse_signatures(types + "void f(struct outer);", abi.replace("win", "mingw"))
    assert signature.parameters[0].size == int(re.search(r"size:\s+\.long\s+(\d+)", listing)[1])


@pytest.mark.parametrize(
    "text",
    [
        "__attribute__((preserve_none)) int f(int);",
        "int f(int) __attribute__((cold, __preserve_none__));",
        "[[clang::preserve_none]] int f(int);",
        "int f(int) [[clang::preserve_none]];",
        "#define CC(x) [[clang::x]]\nCC(preserve_none) int f(int);",
        "#define CC(x) __attribute__((__##x##__))\nCC(preserve_none) int f(int);",
        "#define preserve_none __attribute__((preserve_none))\npreserve_none int f(int);",
        "#if __has_attribute(preserve_none)\n__attribute__((preserve_none))\n#endif\nint f(int);",
        "#define CC(x) [[clang::x]]\nint f(int) CC(preserve_none);",
        "__attribute__((nocf_check)) int f(int); __attribute__((preserve_none)) int other(int);",
        "typedef __attribute__((preserve_none)) int T(int); T f;",
        "__attribute__((preserve_none)) int f(int); int f(int a);",
        "int f(int a, __attribute__((preserve_none)) void (*p)(void));",
        "int (__attribute__((preserve_none)) *f(int a))(int);",
        "int f(int preserve_none); /* __attribute__((preserve_none)) */",
        '#pragma clang diagnostic ignored "-Wunknown-attributes"\n[[clang::preserve_none]] int f(int);',
    ],
)
def test_every_spelling_means_what_it_does_to_clang(text):
    call = "f(77, 0)" if "*p" in text else "f(77)"
    listing = assembly(clang("sysv64"), f"{text}\nvoid g(void) {{ {call}; }}")
    theirs = {"r12d": "r12", "edi": "rdi"}[re.search(r"\$77, %(\w+)", listing)[1]]
    assert parse_signatures(text, "sysv64")[0].parameters[0].pieces[0].register == theirs


def test_an_attribute_may_come_from_an_included_file_or_a_flag(write, tmp_path):
    write("preserve_none.h", "#define CC __attribute__((preserve_none))\n")
    header = write("f.h", '#include "preserve_none.h"\nCC int f(int); [[FLAG]] int g(int); int h(int);')
    found = parse_signatures("", "sysv64", headers=[str(header)], flags=["-DFLAG=clang::preserve_none"])
    assert [each.attributes for each in found] == [("preserve_none",), ("preserve_none",), ()]


@pytest.mark.parametrize(
    ("abi", "text", "name"),
    [
        *(
            ("sysv64", f"__attribute__(({name})) void f(int)", name)
            for name in ("regcall", "vectorcall", "swiftcall", "swiftasynccall", "no_callee_saved_registers")
        ),
        ("sysv32", "[[gnu::no_callee_saved_registers]] void f(int)", "no_callee_saved_registers"),
        ("sysv32", "__attribute__((preserve_most)) void f(int)", "preserve_most"),
        ("lp64d", "__attribute__((riscv_vector_cc)) void f(int)", "riscv_vector_cc"),
        ("lp64d", "void f(int) [[riscv::vector_cc]]", "riscv_vector_cc"),
        ("lp64d", "_Noreturn __attribute__((riscv_vector_cc, noreturn)) void f(int)", "riscv_vector_cc"),
        ("lp64d", "[[riscv::vector_cc]] void f(int)", "riscv_vector_cc"),
        ("lp64d", "__attribute__((riscv_vls_cc(128))) void f(int)", "riscv_vls_cc"),
        ("sysv64", "__attribute__((preserve_none)) void f(int, ...)", "preserve_none"),
        ("sysv64", TYPES + "__attribute__((preserve_none)) void f(struct big)", "preserve_none"),
        ("win64", "struct [[gnu::gcc_struct]] s { int a : 1; }; void f(struct s)", "gcc_struct"),
        (
            "mingw64",
            "struct m { int a:1; }; struct [[gnu::gcc_struct]] s { int a:1; }; void f(struct s, struct m)",
            "gcc_struct",
        ),
    ],
)
def test_what_is_not_followed_is_refused_by_name(abi, text, name):
    with pytest.raises(CallframeError, match=name):
        parse_signatures(text, abi)


def test_calls_that_may_keep_more_are_no_violations(write):
    write("cc.h", "typedef __attribute__((preserve_most)) void slow(void);")
    source = """#include "cc.h"
    typedef float wide __attribute__((vector_size(32)));
    __attribute__((preserve_all)) void all(void);
    __attribute__((regcall)) void odd(void);
    int pointer(int a, int b, int c, slow *p) { p(); return a * b + c; }
    wide upper(wide a, wide b) { b *= b; asm volatile("" : "+x"(b)); all(); return a + b; }
    double unknown(double a) { odd(); return a + 1; }
    """
    assert "violation" not in verdicts(write("f.c", source), abi="sysv64", flags=["-mavx"]).values()


def test_json_names_the_attributes():
    report = callframe.args("[[gnu::sseregparm]] float f(float)", abi="i386-unknown-openbsd")
    (entry,) = json.loads(args_document(report))["abis"]
    assert (entry["system"], entry["functions"][0]["attributes"]) == ("openbsd", ["sseregparm"])


@pytest.mark.parametrize(
    ("abi", "attribute"),
    [("sysv64", "regcall"), ("win64", "vectorcall"), ("win32", "regcall"), ("lp64d", "riscv_vector_cc")],
)
def test_an_unknown_convention_is_undecided(write, abi, attribute):
    source = f"""__attribute__(({attribute})) int far(int);
    __attribute__(({attribute})) int own(int a) {{ return a + 1; }}
    int calls(int a) {{ return far(a) + a; }} int plain(int a) {{ return a; }}"""
    found = verdicts(write("f.c", source), abi=abi)
    assert {name: each for name, each in found.items() if each != "undecided"}.keys() <= {"plain", "_plain"}
    assert sorted(found.values()) == ["ok", "undecided", "undecided"]


def test_a_preserving_function_may_call_a_pointer_of_its_kind(write):
    source = """#define CC __attribute__((preserve_most))
    CC void f(CC void (*p)(void)) { p(); p(); }"""
    assert verdicts(write("f.c", source), abi="sysv64") == {"f": "undecided"}


def test_emit_refuses_an_attribute():
    with pytest.raises(CallframeError, match="preserve_most"):
        callframe.emit(prototype="__attribute__((preserve_most)) void f(void)")
