"""The seven RISC-V conventions, which differ in XLEN, in ABI_FLEN and in the reduced E register set."""

from callframe.abi.model import Abi


def _riscv(name: str, word: int, float_size: int, *, embedded: bool = False) -> Abi:
    saved = tuple((f"s{n}", word) for n in range(2 if embedded else 12))
    saved_floats = tuple((f"fs{n}", float_size) for n in range(12 if float_size else 0))
    return Abi(
        name=name,
        title=f"RISC-V {name}",
        cpu="riscv64" if word == 8 else "riscv32",
        triple=f"riscv{word * 8}-linux-gnu",
        word=word,
        stack_pointer="sp",
        frame_pointer="s0",
        link_register="ra",
        preserved=saved + saved_floats,
        integer_arguments=tuple(f"a{n}" for n in range(6 if embedded else 8)),
        float_arguments=tuple(f"fa{n}" for n in range(8 if float_size else 0)),
        integer_results=("a0", "a1"),
        float_results=("fa0", "fa1") if float_size else (),
        call_alignment=4 if embedded else 16,
        body_alignment="always",
        reserved=("gp", "tp"),
    )


RISCV = (
    _riscv("ilp32", 4, 0),
    _riscv("ilp32e", 4, 0, embedded=True),
    _riscv("ilp32f", 4, 4),
    _riscv("ilp32d", 4, 8),
    _riscv("lp64", 8, 0),
    _riscv("lp64f", 8, 4),
    _riscv("lp64d", 8, 8),
)
