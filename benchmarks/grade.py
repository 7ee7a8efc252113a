"""How long `grade` takes for a class: 200 different submissions of 10 cases, of which a fifth are faulty.

Run it from the repository's root: python -m benchmarks.grade
It exits with status 1 if a score is wrong, or if the work would not fit in a minute on two cores.
"""

import argparse
import json
import math
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CALLS, INPUTS = (0, 1, 2, 5, 8, 10, 12), (4, 6, 9)
ALL = len(CALLS) + len(INPUTS)
PROGRAM = """\
# Student {number}
        .globl main
main:   li a7, 5
        ecall
        jal fact
        li a7, 1
        ecall
        li a7, 10
        ecall
fact:   {first}
        addi sp, sp, -{frame}
        sw ra, {link}(sp)
        sw {saved}, {slot}(sp)
        mv {saved}, a0
        li a0, 1
        ble {saved}, a0, done{number}
        addi a0, {saved}, -{step}
        jal fact
        {combine} a0, a0, {saved}
done{number}:
        {restore}
        lw ra, {link}(sp)
        addi sp, sp, {frame}
        ret
"""
# What each fault changes, and the points that it leaves. Only fact(0) and fact(1) do not recur.
FAULTS = {
    "wrong value": ({"combine": "add"}, 2),
    "lost register": ({"restore": "nop"}, 0),
    "does not build": ({"combine": "mult"}, 0),
    "endless recursion": ({"step": 0}, 2),
    "endless loop": ({"first": "addi t0, a0, 1; addi t1, t0, 1; bne t0, t1, fact"}, 0),
    "floods its output": ({"first": "li a0, 1234567; li a7, 1; ecall; j fact"}, 0),
}


def cases(limits):
    text = f'version = 1\nsimulator = "rars"\n{limits}'
    text += "".join(f'[[case]]\ncall = "fact({n})"\nvalue = {math.factorial(n)}\n' for n in CALLS)
    return text + "".join(f'[[case]]\nstdin = "{n}\\n"\nstdout = "{math.factorial(n)}"\n' for n in INPUTS)


def submission(number, choose):
    """Its text, its fault and its score."""
    frame, saved = choose.choice((16, 32, 48)), f"s{choose.randrange(12)}"
    link, slot = choose.sample(range(0, frame, 4), 2)
    fault = None if number % 5 else list(FAULTS)[number // 5 % len(FAULTS)]
    changes, score = FAULTS[fault] if fault else ({}, ALL)
    parts = {"first": "", "step": 1, "combine": "mul", "restore": f"lw {saved}, {slot}(sp)"} | changes
    text = PROGRAM.format(number=number, frame=frame, saved=saved, link=link, slot=slot, **parts)
    return text.replace("; ", "\n        "), fault, score


def measure(folder, limits, students, jobs):
    (folder / "cases.toml").write_text(cases(limits))
    command = [
        sys.executable,
        "-m",
        "callframe",
        "grade",
        "cases.toml",
        *students,
        "--format=json",
        f"-j{jobs}",
    ]
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False)
    wall, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    wrong = [
        each for each in json.loads(done.stdout)["submissions"] if each["score"] != students[each["path"]][2]
    ]
    for each in wrong:
        print(f"{each['path']} ({students[each['path']][1]}) scores {each['score']}", file=sys.stderr)
    return wall, cpu, after.ru_maxrss // 1024, len(wrong)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--submissions", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=2)
    given, choose = parser.parse_args(), random.Random(1)
    students = {f"{number:03}.s": submission(number, choose) for number in range(given.submissions)}
    failed = False
    print("| Limits | Wall s | CPU s | Largest process, MiB | Wrong scores |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (text, _, _) in students.items():
            Path(folder, name).write_text(text)
        for title, limits in (("`max-steps = 10_000`", "max-steps = 10_000\n"), ("The defaults", "")):
            wall, cpu, memory, wrong = measure(Path(folder), limits, students, given.jobs)
            print(f"| {title} | {wall:.1f} | {cpu:.1f} | {memory} | {wrong} |", flush=True)
            failed |= bool(wrong) or cpu > 2 * 60
    return failed


if __name__ == "__main__":
    sys.exit(main())
