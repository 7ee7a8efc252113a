"""A seeded slice of the fuzzing of configurations, baselines and comments."""

from benchmarks.fuzz_project import fuzz


def test_damaged_files_are_read_or_refused_and_nothing_else(tmp_path):
    outcomes, failures = fuzz(3000, seed=1, folder=tmp_path)
    assert failures == []
    assert outcomes["read"] > 300
    assert outcomes["refused"] > 300
