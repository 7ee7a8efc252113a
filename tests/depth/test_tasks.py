"""Tasks and their sizes. The sources state the sizes that are expected."""

import json

import pytest

from callframe import CallframeError, depth
from callframe.cli import main
from tests.browser import browser, open_page
from tests.depth.kernels import APPLICATION, KERNEL, budgets, build


def sizes(report):
    return {each.name: each.budget for each in report.entries}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return build(tmp_path_factory.mktemp("tasks"), "rv32", "-Os", APPLICATION, KERNEL)


@pytest.mark.parametrize(
    ("target", "options"),
    [("m4", "-O0"), ("rv64", "-O2 -g"), ("m0", "-Os -g -flto"), ("rv32", "-O3 -g -flto")],
)
def test_calls_wrappers_and_tables_give_every_task_its_budget(tmp_path, target, options):
    report = depth(build(tmp_path, target, options, APPLICATION, KERNEL))
    assert sizes(report) == budgets(8 if target == "rv64" else 4)
    assert not report.notes


def test_a_task_pays_for_what_its_kernel_puts_under_it(image):
    entries = {each.name: each for each in depth(image).entries}
    frame = depth(image, "direct").functions[0].bytes
    assert (entries["direct"].bytes, entries["direct"].reserved) == (frame + 16, 16)
    assert entries["zephyr"].path[:2] == ("z_thread_entry", "zephyr")
    assert entries["zephyr"].bytes >= frame + 96
    assert [name for name, each in entries.items() if each.verdict != "fits"] == ["too_small"]
    assert all(sum(step.bytes for step in each.steps) == each.bytes for each in entries.values())


def test_a_named_task_shows_its_size_and_has_no_budget(image):
    report = depth(image, "too_small")
    assert (report.passed, report.stacks[0].size, report.stacks[0].margin < 0) == (True, 512, True)


def test_the_table_is_in_the_text_the_json_and_the_page(image, tmp_path, capsys):
    assert main(["depth", str(image), "--format", "json"]) == 1
    first = json.loads(capsys.readouterr().out)["stacks"][0]
    assert (first["name"], first["size"], first["largest"]["name"]) == ("too_small", 512, "too_small")
    assert first["margin"] == 512 - first["bytes"]
    main(["depth", str(image)])
    row = capsys.readouterr().out.splitlines()[2].split()
    assert row[:6] == ["too_small", "512", "at-most", str(first["bytes"]), str(first["margin"]), "exceeded"]
    main(["depth", str(image), "--format", "html", "-o", str(tmp_path / "page.html")])
    with browser() as chromium, open_page(chromium, tmp_path / "page.html") as page:
        page.click("#stacks tr:has-text('threadx')")
        assert page.inner_text("#entry-verdict") == "within its budget of 1,400"


def test_what_cannot_be_proved_is_said_and_gets_no_budget(tmp_path):
    source = """
    TASK(known, 16) TASK(sized_late, 16) TASK(chosen_late, 16) TASK(resized, 16)
    run_t volatile chosen = chosen_late;
    osThreadAttr_t attributes = {.size = 4096};
    KEEP void configure(void) { attributes.size = input; chosen = (run_t)input; }
    int main(void) {
        configure();
        xTaskCreate(known, "", 100, 0, 1, 0);
        xTaskCreate(sized_late, "", 100, 0, 1, 0);
        xTaskCreate(sized_late, "", input, 0, 1, 0);
        xTaskCreate(chosen, "", 100, 0, 1, 0);
        osThreadNew(resized, 0, &attributes);
        for (;;);
    }"""
    report = depth(build(tmp_path, "rv32", "-Os", source, KERNEL))
    assert sizes(report) == {"known": 400, "sized_late": None, "chosen_late": None, "resized": None}
    assert sum("unknown size" in each for each in report.notes) == 2
    assert sum("function is not known" in each for each in report.notes) == 1


OTHER_KERNEL = """
TASK(first, 16) TASK(second, 16) TASK(third, 16) TASK(fourth, 16)
struct plan { run_t run; short priority, kilobytes; };
void os_start(int priority, const struct plan *plan);
const struct plan os_tasks[] = {{second, 1, 2}, {third, 1, 3}, {0}};
int main(void) {
    struct plan plan = {first, 7, 1};
    os_start(1, &plan);
    xTaskCreate(fourth, "", 100, 0, 1, 0);
    for (;;);
}
"""
OTHER_FACTS = """version = 1
[tasks]
os_start.function = { argument = 2, offset = 0 }
os_start.size = { argument = 2, offset = 6, width = 2 }
os_start.unit = 1024
os_tasks = { function = { offset = 0 }, size = { offset = 6, width = 2 }, unit = 1024, stride = 8 }
xTaskCreate = { function = 1, size = 3, unit = "bytes" }
"""


def test_facts_teach_another_kernel_and_correct_a_known_one(tmp_path):
    image = build(
        tmp_path, "m4", "-O2", OTHER_KERNEL, KERNEL + "void os_start(int p, void *plan) { sink = plan; }"
    )
    facts = tmp_path / "facts.toml"
    facts.write_text(OTHER_FACTS)
    expected = {"first": 1024, "second": 2048, "third": 3072, "fourth": 100}
    assert sizes(depth(image, facts=facts)) == expected
    assert sizes(depth(sorted(tmp_path.glob("*.c")), facts=facts, abi="ilp32")) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("spawn = 1", "expected { function"),
        ("spawn = { size = 2 }", "say where the task's function is"),
        ("spawn = { function = 0 }", "from 1 to"),
        ('spawn = { function = 1, unit = "word" }', "did you mean"),
        ("spawn = { function = 1, size = { offset = 4 } }", "both in a call's arguments"),
        ("absent = { function = 1 }", "no function, inlined or not, is named 'absent'"),
    ],
)
def test_a_bad_creator_is_an_error_at_its_line(tmp_path, line, message):
    (facts := tmp_path / "facts.toml").write_text(f"version = 1\n[tasks]\n{line}\n")
    with pytest.raises(CallframeError, match=message) as raised:
        depth(text="spawn: ret", abi="ilp32", facts=facts)
    assert raised.value.line == 3


TRAP = """
    .globl _start
_start: la sp, top; la t0, trap; csrw mtvec, t0; call task
    .type task, @function
task: addi sp, sp, -16
1:  j 1b
    .size task, .-task
    .balign 4
    .type trap, @function
trap: addi sp, sp, -128; sw ra, 0(sp); csrr t0, mstatus; sw t0, 4(sp); sw sp, saved, t0
    bgez a0, 1f
    {switch}
    j 2f
1:  {switch}
2:  call work
    lw sp, saved; lw t0, 4(sp); csrw mstatus, t0; lw ra, 0(sp); addi sp, sp, 128; mret
    .size trap, .-trap
    .type work, @function
work: addi sp, sp, -512; {work}; addi sp, sp, 512; ret
    .size work, .-work
    .section .sdata, "aw"
pointer: .word irq_stack + 1024
saved: .word 0
    .bss
    .type irq_stack, @object
irq_stack: .space 1024
    .size irq_stack, 1024
    .space 256
top:
"""


@pytest.mark.parametrize(
    ("switch", "work", "bound"),
    [
        ("la sp, irq_stack + 1024", "nop", "at-most"),
        ("lw sp, pointer", "nop", "at-most"),
        ("lw sp, pointer", "sw a0, pointer, t0", "at-least"),
    ],
)
def test_the_context_is_the_tasks_and_the_rest_is_on_the_interrupt_stack(tmp_path, switch, work, bound):
    source = f"__asm__({json.dumps(TRAP.format(switch=switch, work=work))});"
    report = depth(build(tmp_path, "rv32", "-misa-spec=2.2", source, entry="_start"), "task")
    assert (report.entries[0].bytes, report.entries[0].bound) == (16 + 128, bound)
    own = [(each.size, each.need.bytes) for each in report.stacks if each.kind == "interrupt"]
    assert own == ([(1024, 512)] if bound == "at-most" else [])


@pytest.mark.parametrize(
    ("value", "expected"), [("la t0, irq_stack + 1024", "at-most"), ("mv t0, a0", "at-least")]
)
def test_a_handler_may_take_its_stack_from_a_scratch_register(tmp_path, value, expected):
    text = TRAP.format(switch="nop", work="nop").replace(
        "call task", f"{value}; csrw mscratch, t0; call task"
    )
    swap = "csrrw sp, mscratch, sp;"
    text = (
        text.replace("trap: ", f"trap: {swap}").replace("mret", f"{swap} mret").replace("lw sp, saved;", "")
    )
    image = build(tmp_path, "rv32", "-misa-spec=2.2", f"__asm__({json.dumps(text)});", entry="_start")
    report = depth(image, "task")
    assert (report.entries[0].bytes, report.entries[0].bound) == (16, expected)
    own = [(each.size, each.need.bytes) for each in report.stacks if each.kind == "interrupt"]
    assert own == ([(1024, 128 + 512)] if expected == "at-most" else [])
