"""slip: in an exercise, the code plainly does something other than what was meant."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Outcome, Rule


def _check(case: Case) -> Iterator[Outcome]:
    """One slip shows in several ways, so only the first kind that finds an error speaks."""
    source = case.code.program.source
    if not case.is_exercise or case.facts.author == "compiler" or source is None or source.language == "c":
        return
    from callframe.rules.shared.gates import gates_of
    from callframe.rules.slip import arguments, endless, kinds, operands, results, services
    from callframe.rules.slip.chains import MOST_INSTRUCTIONS, Chains

    if not 0 < sum(len(each.addresses) for each in case.facts.blocks) <= MOST_INSTRUCTIONS:
        return
    chains = Chains(case, gates_of(case.code), {})
    for find in (
        operands.operand_slips,
        services.service_slips,
        arguments.argument_slips,
        kinds.kind_slips,
        results.result_slips,
        endless.endless_slips,
    ):
        found = list(find(chains))
        yield from found
        if any(each.severity is None for each in found):
            return


RULE = Rule(
    name="slip",
    summary="In an exercise, the code plainly does something other than what was meant.",
    explanation="""\
Many mistakes keep the convention, and only give a wrong answer or a crash. These are told by what a value is
made for and what becomes of it:

- A service is chosen and never called, or called with no number, or in the way of another simulator.
- An argument or a result is put in a register that nothing reads, while the one that is read is not set.
- A service, `printf`, `scanf` or a function in the file gets an address for a value, or the reverse.
- The operands of a store or a copy are reversed, or a number is written as an address.
- A recursion has no base case or passes its arguments on unchanged, or a loop's test never changes.

This rule applies under `--profile course`, and to programs for a teaching simulator. A spare copy or constant
is no slip by itself.""",
    abi="ilp32",
    wrong="""\
main:
    li a0, 42
    li a7, 1
    li a7, 10
    ecall""",
    right="""\
main:
    li a0, 42
    li a7, 1
    ecall
    li a7, 10
    ecall""",
    check=_check,
    explains_others=True,
)
