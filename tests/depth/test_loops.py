"""Random loops that move sp by constants, against the longest path through each."""

import random

from tests.depth.listings import function, report_of

ROOM = 256


def random_blocks(seed):
    """For each block, the bytes that it takes and the block that it may branch to."""
    dice = random.Random(seed)
    count = dice.randint(3, 7)
    return [(dice.choice([0, 0, 0, 16, 32, -16]), dice.randrange(count + 1)) for _ in range(count)]


def deepest(blocks):
    """None where some loop takes more each time round."""
    depths = {0: 0}
    for _ in range(len(blocks) + 1):
        before = dict(depths)
        for index, (taken, target) in enumerate(blocks):
            reached = depths[index] + taken
            for following in (index + 1, target):
                depths[following] = max(depths.get(following, reached), reached)
        if depths == before:
            return ROOM + max(depths.values())
    return None


def listing(name, blocks):
    body = ["mv t6, sp", f"addi sp, sp, -{ROOM}"]
    for index, (taken, target) in enumerate(blocks):
        body += [f".L{name}_{index}: addi sp, sp, {-taken}", "lw t0, 0(a0)", f"bnez t0, .L{name}_{target}"]
    return function(name, 0, *body, f".L{name}_{len(blocks)}: mv sp, t6")


def test_depth_is_the_longest_path_and_has_no_bound_where_a_loop_sinks():
    cases = {f"f{seed}": random_blocks(seed) for seed in range(300)}
    cases["sinks_around_an_inner_loop"] = [(0, 1), (0, 1), (16, 0)]
    report = report_of(*(listing(name, blocks) for name, blocks in cases.items()), entries=list(cases))
    found = {entry.name: entry.bytes if entry.bound == "at-most" else None for entry in report.entries}
    assert found == {name: deepest(blocks) for name, blocks in cases.items()}
