"""A short, seeded run of each fuzzer, which starts with all that it has ever found."""

import fuzzing
import pytest


@pytest.mark.parametrize("part", fuzzing.PARTS)
def test_a_parser_survives_its_fuzzer(part, core_of, tmp_path):
    fuzzing.build()
    core = core_of(*fuzzing.CORES[part]) if part in fuzzing.CORES else None
    # These read a whole process at each run.
    runs = 100 if part.startswith(("core", "python", "jit-list")) else 2000
    result = fuzzing.fuzz(part, core, tmp_path, f"-runs={runs}")
    assert result.returncode == 0 and "Done" in result.stderr, result.stderr[-4000:]
