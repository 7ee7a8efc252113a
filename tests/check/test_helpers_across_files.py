"""A call into another file of the run is judged by what the callee does."""

import subprocess

import pytest

from tests.check.sources import build, function, write
from tests.judges import gcc, need

KEEPS_RCX = function("f", "mov %rdi, %rcx", "push %rax", "call helper", "pop %rdx", "add %rcx, %rax")
CALLS = function("f", "push %rax", "call helper", "pop %rdx")


def verdicts(check, *words):
    files = check(*words, "--format", "json").json["files"]
    return {each["name"]: each["verdict"] for file in files for each in file["functions"]}


@pytest.mark.parametrize("as_objects", [False, True])
def test_a_value_survives_just_where_a_real_run_says(check, as_objects):
    write("main.c", "long f(long);\nint main(void) { return f(40) != 42; }\n")
    seen = []
    for body in (["mov $2, %eax"], ["mov $2, %eax", "xor %ecx, %ecx"]):
        texts = {"caller": KEEPS_RCX, "helper": function("helper", *body)}
        paths = [
            build(f"{name}.o", text, "-c") if as_objects else write(f"{name}.s", text)
            for name, text in texts.items()
        ]
        subprocess.run([*gcc("sysv64"), "main.c", *paths, "-o", "run"], check=True, capture_output=True)
        works = subprocess.run([need("qemu-x86_64"), "./run"], check=False).returncode == 0
        seen.append((works, verdicts(check, *paths)["f"]))
    assert seen == [(True, "ok"), (False, "violation")]
    assert verdicts(check, paths[0]) == {"f": "violation"}


@pytest.mark.parametrize(
    "others",
    [
        {"h.s": ".weak helper\nhelper: mov $2, %eax\nret\n"},
        {"h.c": "long helper(void) { return 2; }\n"},
        {"h.s": function("helper", "mov $2, %eax"), "again.s": function("helper", "mov $3, %eax")},
    ],
)
def test_a_body_that_may_be_another_promises_only_the_convention(check, others):
    paths = [write(name, text) for name, text in {"f.s": KEEPS_RCX, **others}.items()]
    assert verdicts(check, *paths)["f"] == "violation"


@pytest.mark.parametrize("abi", ["sysv64", "win64"])
def test_a_caller_answers_for_what_a_private_helper_changes(check, abi):
    write("callframe.toml", '[conventions]\n"helper*" = "private"\n')
    write("inner.s", function("helper_of_helper", "mov $1, %ebx"))
    write("helper.s", function("helper", "jmp helper_of_helper"))
    write("f.s", CALLS, function("saves", "push %rbx", "call helper", "pop %rbx"))
    found = verdicts(check, ".", "--abi", abi)
    assert (found["f"], found["saves"]) == ("violation", "ok")
    assert verdicts(check, ".", "--abi", abi, "--function", "f") == {"f": "violation"}


def test_findings_and_comments_stay_with_their_files(check):
    write("a.s", KEEPS_RCX)
    write("b.s", function("helper", "mov $2, %eax"), function("bad", "mov $1, %r12"))
    write("c.s", function("g", "mov $1, %r13  # callframe: ignore[callee-saved]", "jmp helper"))
    document = check(".", "--format", "json").json
    assert [[each["name"] for each in file["functions"]] for file in document["files"]] == [
        ["f"],
        ["helper", "bad"],
        ["g"],
    ]
    (finding,) = document["files"][1]["functions"][1]["findings"]
    assert (finding["file"], finding["line"], finding["steps"][0]["source"]) == ("./b.s", 9, "mov $1, %r12")
    assert [each["function"] for each in document["suppressed"]] == ["g"]


@pytest.mark.parametrize(
    ("abi", "caller", "callee"),
    [
        ("lp64d", "mv t1, ra\nmv t2, a0\ncall helper\nadd a0, a0, t2\nmv ra, t1\nret", "li a0, 2\nret"),
        ("sysv32", "mov 4(%esp), %ecx\ncall helper\nadd %ecx, %eax\nret", "mov $2, %eax\nret"),
    ],
)
def test_other_cpus(check, abi, caller, callee):
    write("a.s", f".globl f\nf:\n{caller}\n")
    write("b.s", f".globl helper\nhelper:\n{callee}\n")
    assert verdicts(check, "a.s", "--abi", abi)["f"] != "ok"
    assert verdicts(check, ".", "--abi", abi) == {"f": "ok", "helper": "ok"}
