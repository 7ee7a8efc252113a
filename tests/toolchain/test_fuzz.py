from collections import Counter

from benchmarks.fuzz_text import read, trials


def test_a_seeded_slice_of_the_fuzzer(tmp_path):
    outcomes = Counter(read(trial, tmp_path) for trial in trials(600, seed=1))
    assert outcomes["read"] > 300
    assert outcomes["refused"] > 30
