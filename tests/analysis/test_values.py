"""The laws of the join, and that arithmetic on sets of numbers keeps every number that a run could have."""

from itertools import product
from random import Random

import pytest

from callframe.analysis import Analysis
from callframe.analysis.domain.arithmetic import Arithmetic
from callframe.analysis.domain.joins import Joiner
from callframe.analysis.domain.values import CLOBBERED, CLOBBERED_COPY, CLOBBERED_SLOT, Base
from callframe.inputs import program_from_text
from callframe.toolchain.options import BuildOptions


class Domain:
    def __init__(self, naming):
        program = program_from_text(".globl f, g, h\nf: ret\ng: ret\nh: ret\n", BuildOptions(abi="sysv64"))
        analysis = Analysis(program)
        self.arithmetic = Arithmetic(analysis.code, 16, symbolic=naming)
        self.join = Joiner(self.arithmetic, analysis.callees.default, sizes=naming).values
        self.functions = sorted(analysis.code.starts)
        self.entries = analysis.callees.default.entry[:2]

    def samples(self):
        number, cfa = self.arithmetic.number, Base("cfa", step=16)
        numbers = [
            number(1, 5, 0, True),
            number(1, 7, 0, True),
            number(4, 12),
            number(8, 16, 4),
            number(16, None),
        ]
        places = [(cfa, -8), (cfa, -24), (cfa, -32)]
        return [
            None,
            0,
            3,
            8,
            *numbers,
            *places,
            *self.functions,
            *self.entries,
            CLOBBERED,
            CLOBBERED_COPY,
            CLOBBERED_SLOT,
        ]

    def holds(self, value, concrete):
        step, limit, offset, _ = self.arithmetic.numbers(value)
        above = self.arithmetic.signed(concrete) - offset
        return above % step == 0 and (limit is None or 0 <= above <= limit)


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "symbolic"])
def domain(request):
    return Domain(request.param)


def test_the_join_is_idempotent_and_commutative(domain):
    for first, second in product(domain.samples(), repeat=2):
        joined = domain.join(first, second)
        assert joined == domain.join(second, first), (first, second)
        assert domain.join(joined, first) == joined == domain.join(joined, joined), (first, second)


def test_the_join_is_associative(domain):
    join = domain.join
    for first, second, third in product(domain.samples(), repeat=3):
        assert join(join(first, second), third) == join(first, join(second, third)), (first, second, third)


def test_widening_ends_a_counting_loop(domain):
    value = 0
    for _ in range(3):
        before, value = value, domain.join(value, domain.arithmetic.add_constant(value, 4), widen=True)
    assert value == before


OPERATIONS = {
    "add": (lambda a, value, n: a.add_constant(value, n), lambda x, n: x + n),
    "multiply": (lambda a, value, n: a.multiply(value, n), lambda x, n: x * n),
    "and": (lambda a, value, n: a.bitwise_and(value, n), lambda x, n: x & n),
    "shift": (lambda a, value, n: a.shift_right(value, n % 8), lambda x, n: x >> n % 8),
    "byte": (lambda a, value, n: a.narrow(value, 1), lambda x, n: x & 255),
}


@pytest.mark.parametrize("seed", range(4))
def test_a_set_of_numbers_holds_every_outcome(domain, seed):
    dice = Random(seed)
    for _ in range(200):
        concrete = {dice.randrange(300) for _ in range(3)}
        value, *others = concrete
        for each in others:
            value = domain.join(value, each)
        for name in dice.choices(list(OPERATIONS), k=3):
            abstract, exact = OPERATIONS[name]
            operand = dice.randrange(1, 40)
            value, concrete = (
                abstract(domain.arithmetic, value, operand),
                {exact(x, operand) for x in concrete},
            )
            assert all(domain.holds(value, each) for each in concrete), (name, operand, value, concrete)
