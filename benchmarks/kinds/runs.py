"""Runs mutants and twins under QEMU, to show without callframe which of them are wrong."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.kinds.cases import Version, assembly, function
from benchmarks.kinds.targets import Target

CANARIES = 24


class Outcome(NamedTuple):
    broken: str
    digests: tuple[str, ...]

    @property
    def sound(self) -> bool:
        """It kept the convention, and computed the same whatever junk the volatile registers held."""
        return self.broken == "-" and len(set(self.digests)) == 1


def _get(t: Target, register: str, symbol: str) -> str:
    return f"lla t0, {symbol}; {t.load(register, '0(t0)')}" if t.riscv else t.load(register, f"[{symbol}]")


def _put(t: Target, register: str, symbol: str) -> str:
    return f"lla t0, {symbol}; {t.store(register, '0(t0)')}" if t.riscv else t.store(register, f"[{symbol}]")


def _spoil(t: Target) -> str:
    return "; ".join(_get(t, each, "junk") for each in sorted({*t.temps, *t.arguments}))


def _note_uppers() -> str:
    each = (
        f"vextractf128 xmm0, ymm{n}, 1; vorps xmm0, xmm0, [uppers]; vmovups [uppers], xmm0"
        for n in range(1, 6)
    )
    return "; ".join(each)


def _hook(t: Target) -> str:
    """A callee that notes the state that it is given, and changes all that it may."""
    if t.riscv:
        vectors = "; ".join(f"vmv.v.x v{each}, a0" for each in range(0, 32, 8))
        return f"{_spoil(t)}; vsetvli t0, zero, e8, m8, ta, ma; {vectors}; fcvt.d.l fa0, a0; ret"
    a = t.result
    notes = f"pushf; pop {a}; or [flags_at_calls], {a}; cld; fnstenv [environment]; fldenv [environment]"
    notes += f"; movzx eax, word ptr [environment+8]; and [tags_at_calls], {a}; {_note_uppers()}"
    volatile = range(6 if t.shadow else 2 * t.word)
    vectors = "; ".join(f"vbroadcastss xmm{each}, dword ptr [junk]" for each in volatile)
    return f"{notes}; vzeroupper; {vectors}; {_spoil(t)}; ret"


def _probe(t: Target) -> str:
    """Calls `subject`, with known values in the preserved registers and in its own frame."""
    own = [*t.saved, *["ra"] * t.riscv]
    places = {each: index * t.word for index, each in enumerate(t.saved)}
    places |= {each: 128 + 16 * index for index, each in enumerate(t.saved_floats)}
    a, size, passed = t.temps[0], 1024 - t.return_size, t.shadow + (0 if t.arguments else 8)
    canaries = [t.at(t.sp, passed + each * t.word) for each in range(CANARIES)]
    steps = [t.add(t.sp, -size), *(t.store(each, t.at(t.sp, 800 + 8 * n)) for n, each in enumerate(own))]
    steps += [_put(t, t.sp, "sp_before"), _get(t, a, "junk"), *(t.store(a, each) for each in canaries)]
    steps += [_get(t, each, f"saved_before+{at}") for each, at in places.items()]
    steps += ["" if t.riscv else "vzeroupper", _spoil(t), *(t.move(each, 40) for each in t.arguments[2:4])]
    for index, symbol in enumerate(("buffer", "count")):
        steps += [_get(t, a, symbol), t.argument(index, a)]
    steps += [_get(t, a, "junk"), f"{_get(t, 't1', 'subject')}; jalr t1" if t.riscv else "call [subject]"]
    steps += [_put(t, t.result, "result"), _put(t, t.sp, "sp_after"), _get(t, t.sp, "sp_before")]
    steps += [_put(t, each, f"saved_after+{at}") for each, at in places.items()]
    for index, each in enumerate(canaries):
        steps += [t.load(a, each), _put(t, a, f"canaries+{index * t.word}")]
    steps += [t.load(each, t.at(t.sp, 800 + 8 * n)) for n, each in enumerate(own)]
    return "; ".join([*steps, "" if t.riscv else _note_uppers(), t.add(t.sp, size), "ret"])


def run(t: Target, versions: Sequence[Version], folder: Path) -> dict[str, Outcome]:
    """The outcome of each version that can be run here."""
    versions = [each for each in versions if each.case.run and t.runner]
    if not versions:
        return {}
    functions = [("probe", function(t, _probe(t))), ("run_hook", function(t, _hook(t)))]
    functions.append(("run_finish", function(t, f"{t.move(t.result, 0)}; ret")))
    for name, callee in (("tick", "run_hook"), ("sprintf", "sprintf"), ("snprintf", "snprintf")):
        functions.append((f"run_{name}", function(t, t.tail(callee))))
    functions.append(("cases_start", ".globl $; $:"))
    declarations, rows = [], []
    for each in versions:
        entry = each.name + "_caller" * bool(each.case.caller)
        caller = f".text; .globl {entry}; {entry}:; {each.case.caller}" * bool(each.case.caller)
        functions.append((each.name, f"{each.text}; {caller}"))
        declarations.append(f"extern char {entry}[];")
        rows.append(f'{{"{each.name}", {entry}, {each.case.run}}},')
    functions.append(("cases_end", ".text; .globl $; $:"))
    (folder / "run.s").write_text(assembly(t, functions, run=True))
    (folder / "table.h").write_text(
        "\n".join([*declarations, "const struct entry table[] = {", *rows, "{0}};\n"])
    )
    macros = {
        "ABI": "__attribute__((ms_abi))" if t.shadow else "",
        "CANARIES": CANARIES,
        "POINTER_POPS": 4 * (t.name == "sysv32"),
        "SP": f'"{t.sp}"',
        "PC": "REG_RIP" if t.word == 8 else "REG_EIP",
    }
    flags = ["-O1", "-static", "-fno-pie", "-no-pie", "-I.", *["-mno-red-zone"] * (not t.riscv)]
    flags += [f"-D{name}={value}" for name, value in macros.items()]
    sources = [str(Path(__file__).with_name("driver.c")), "run.s"]
    subprocess.run([*t.runner.split(), *flags, *sources, "-o", "run"], cwd=folder, check=True)
    done = subprocess.run([*t.qemu.split(), "./run"], cwd=folder, capture_output=True, text=True, check=True)
    outcomes = {each.name: Outcome("crash", ()) for each in versions}
    for name, broken, *digests in map(str.split, done.stdout.splitlines()):
        outcomes[name] = Outcome(broken, tuple(digests))
    return outcomes
