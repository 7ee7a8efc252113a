"""A teacher's slip costs no student, and what a student is told is of use to a student."""

import pytest

import callframe
from callframe.cli import main
from tests.grade.programs import DOUBLING, MAIN, RARS, SUM, THRICE, TWICE, cases

EXIT = "li a7, 10\necall\n"
WIDE = "twice: addw a0, a0, a0\nret\n"


@pytest.mark.parametrize(
    "driver",
    [
        f"main: jal twice\nj dnoe\ndone: {EXIT}",
        f"main: jal twice\nbeqz a0, Done\nj done\ndone: {EXIT}",
        f"main: jal twice\njal prnt\n{EXIT}print: ret\n",
    ],
)
def test_a_misspelled_label_in_a_driver_gives_no_grades(write, capsys, driver):
    write({"c.toml": cases(RARS, 'driver = "d.s"'), "d.s": driver, "a.s": TWICE})
    assert main(["grade", "c.toml", "a.s"]) == 2
    assert capsys.readouterr().err.startswith("error: d.s:2: the label ")


@pytest.mark.parametrize(
    ("name", "own", "keys"),
    [
        ("min", "", ""),
        ("part2", "part1: ret", ""),
        ("sum", "la a0, sums\n.data\nsums: .word 0", ""),
        ("sum", "sums: ret", 'defines = ["sum"]'),
    ],
)
def test_a_label_to_be_supplied_costs_only_who_lacks_it(write, name, own, keys):
    write({"c.toml": cases(RARS, f'driver = "d.s"\n{keys}'), "a.s": TWICE, "b.s": f"{TWICE}{name}: ret\n"})
    write({"d.s": f"main: li a0, 1\njal twice\njal {name}\n{EXIT}{own}\n"})
    assert [each.score for each in callframe.grade("c.toml", ["a.s", "b.s"]).submissions] == [0, 1]


@pytest.mark.parametrize(
    "files",
    [
        {"one.s": MAIN + TWICE, "two.s": MAIN + THRICE.replace(".globl twice\n", "")},
        {"one.s": MAIN + TWICE, "two/a.s": MAIN + THRICE, "three/b.s": MAIN + THRICE},
        {"one/twice.s": MAIN + TWICE, "two/a.s": MAIN + THRICE, "three.s": MAIN + THRICE},
        {"ann/twice.s": MAIN + TWICE, "bo/lab/a.s": MAIN + THRICE},
        {"twice.s": MAIN + TWICE, "ann.s": MAIN + THRICE, "bo.s": MAIN + THRICE + "nop\n"},
        {"twice.s": MAIN + TWICE, "ann.zip": "", "bo.zip": ""},
    ],
)
def test_a_class_is_not_one_submission(write, files):
    write({"c.toml": DOUBLING, **{f"all/{name}": text for name, text in files.items()}})
    (grade,) = callframe.grade("c.toml", "all").submissions
    assert grade.score == 0
    assert "several submissions" in grade.cases[0].why


def test_one_width_holds_for_all_cases(whys, write):
    write({"d.s": MAIN, "two/m.s": MAIN, "two/t.s": ".globl twice\n" + WIDE, "c.toml": DOUBLING})
    each = ('call = "twice(5)"\nvalue = 10', 'driver = "d.s"\nstdin = "4"\nstdout = "8"')
    assert ["RV64" in why for why in whys(cases(RARS, *each), WIDE)] == [True, True]
    assert whys(cases(RARS + 'abi = "lp64"', *each), WIDE) == [None, None]
    assert callframe.grade("c.toml", "two").passed


@pytest.mark.parametrize(("after", "why"), [("", None), ("li a0, 6", "the answer is the same without sum")])
def test_a_helper_counts_only_if_its_recursion_matters(whys, after, why):
    source = (
        f"{SUM}f: addi sp, sp, -16\nsw ra, 12(sp)\njal sum\n{after}\nlw ra, 12(sp)\naddi sp, sp, 16\nret\n"
    )
    [said] = whys(cases(RARS, 'call = "f(3)"\nvalue = 6\nrecursive = true'), source)
    assert said is None if why is None else why in said


@pytest.mark.parametrize(
    ("after", "counts"),
    [
        ("lw t0, 8(sp); add a0, a0, t0", True),
        ("lw t0, 8(sp); addi a0, t0, 1; mul a0, a0, t0; srli a0, a0, 1", False),
        ("mv t1, a0; lw t0, 8(sp); addi a0, t0, 1; mul a0, a0, t0; srli a0, a0, 1", False),
        ("la t1, total; lw a0, 0(t1); lw t0, 8(sp); add a0, a0, t0; sw a0, 0(t1)", True),
    ],
)
def test_a_recursion_whose_result_is_dropped_does_not_count(whys, after, counts):
    source = (
        ".data; total: .word 0; .text; f: beqz a0, out; addi sp, sp, -16; sw ra, 12(sp); sw a0, 8(sp); "
        f"addi a0, a0, -1; jal f; {after}; lw ra, 12(sp); addi sp, sp, 16; out: ret\n"
    )
    [said] = whys(cases(RARS, 'call = "f(3)"\nvalue = 6\nrecursive = "f"'), source.replace("; ", "\n"))
    assert said is None if counts else "never uses the result" in said


def test_a_named_recursion_is_not_met_by_a_helper(whys):
    source = SUM + "f: addi sp, sp, -16\nsw ra, 12(sp)\njal sum\nlw ra, 12(sp)\naddi sp, sp, 16\nret\n"
    assert whys(cases(RARS, 'call = "f(3)"\nrecursive = "f"'), source) == [
        "f must be recursive, but never calls itself"
    ]


@pytest.mark.parametrize(
    "keys",
    [
        'recursive = "true"',
        'recursive = "f(1)"',
        'value = "120"',
        'value = "120"\nprototype = "int f(int *)"',
        'value = 1.5\nprototype = "int f(int *)"',
        'value = 1\nprototype = "void f(int *)"',
        'buffers = { 1 = ["2"] }',
        'globals = { count = "3" }',
    ],
)
def test_a_value_of_the_wrong_type_is_refused(write, capsys, keys):
    write({"c.toml": f'[[case]]\ncall = "f([1])"\n{keys}', "a.s": TWICE})
    assert main(["grade", "c.toml", "a.s"]) == 2
    assert capsys.readouterr().err.startswith(f"error: c.toml:3: {keys.split()[0]}: ")


def test_a_string_of_digits_can_be_expected(whys):
    case = 'call = "f()"\nprototype = "char *f(void)"\nvalue = "12"\n'
    case += 'globals = { s = { type = "string", value = "12" } }'
    assert whys(cases(RARS, case), 'f: la a0, s\nret\n.data\ns: .string "12"\n') == [None]


def test_a_skeleton_for_a_simulator_is_checked_with_no_note(write, capsys):
    assert main(["emit", "--name", "f", "--saves", "s0", "--simulator", "rars", "-o", "f.s"]) == 0
    assert main(["check", "f.s", "--simulator", "rars"]) == 0
    assert "assumed" not in "".join(capsys.readouterr())


def test_no_advice_about_the_command_line(whys):
    assert whys(cases(RARS, 'stdout = "2"'), MAIN + TWICE)[0].endswith("but its input has ended")
    assert "hand that in too" in whys(cases(RARS, 'stdout = "2"'), "main: j elsewhere\n")[0]
    assert whys(cases(RARS, 'stdout = "a; b --c"'), f"main: {EXIT}")[0].endswith('"a; b --c"')


def test_feedback_puts_each_reason_where_it_belongs(write, capsys):
    text = cases(RARS, 'call = "spin()"\nmax-steps = 9', 'name = "driven"\ndriver = "d.s"')
    write({"c.toml": text, "d.s": MAIN, "a.s": "spin: j spin\n", "bad.zip": "PK nope"})
    main(["grade", "c.toml", "a.s"])
    before, after = capsys.readouterr().out.split("FAIL  driven")
    assert "1 | spin: j spin" in before
    assert ("the driver calls" in before, "the driver calls" in after) == (False, True)
    main(["grade", "c.toml", "bad.zip"])
    assert capsys.readouterr().out.count("the zip file is damaged") == 1
