import gzip
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from irt_models import as_responses, limits, read_responses

# Runs `fit` on a file, with 600 MiB of address space beyond what imports take.
CAPPED = """
    import resource, sys, psutil
    import irt_cli.fit, irt_models.data.files
    import irt_models.engines.metropolis.chain
    from irt_cli.commands import main
    cap = psutil.Process().memory_info().vms + 600 * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    main(["fit", sys.argv[1], "--out", sys.argv[1] + ".nc", "--draws", "10000"])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_under_a_memory_cap_a_huge_file_is_read_and_its_draws_refused(python, write):
    k = np.arange(1_000_000)
    long = {"id": k % 100_000, "item": (k + k // 100_000) % 100_000, "resp": k % 2}
    run = python(
        CAPPED,
        write(pd.DataFrame(long).to_csv(index=False), "long.csv"),
        # Arrow's own allocator reserves a gigabyte of addresses and never uses them.
        ARROW_DEFAULT_MEMORY_POOL="system",
    )
    assert run.returncode == 2
    # 4 x 10,000 x 100,000 x 8 bytes, even without the items'
    assert "The draws would take 29.8 GiB" in run.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize(
    "line, cap, used, prefix",
    [
        ("0::/job/step", "memory.max", "memory.current", ""),
        (
            "4:memory:/job/step",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_",
        ),
    ],
)
def test_a_control_group_above_ours_limits_memory(
    write, tmp_path, monkeypatch, line, cap, used, prefix
):
    monkeypatch.setattr(limits, "_OWN_CGROUPS", write(f"1:cpu:/\n{line}\n"))
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    job = tmp_path / line.split(":")[1] / "job"
    (job / "step").mkdir(parents=True)
    for folder, limit in ((job, "1000"), (job / "step", "max")):
        (folder / cap).write_text(limit)
        (folder / used).write_text("700")
        stat = f"anon 500\n{prefix}active_file 50\n{prefix}inactive_file 150\n"
        (folder / "memory.stat").write_text(stat)
    assert limits.available_memory() == 500


@pytest.mark.slow
def test_ten_million_cells_are_read(write):
    pattern = np.random.default_rng(0).integers(2, size=(10, 200))
    rows = [",".join(map(str, row)) for row in pattern]
    header = ",".join(f"q{j}" for j in range(200))
    lines = (f"r{i},{rows[i % 10]}" for i in range(50_000))
    read = read_responses(write("\n".join([f"id,{header}", *lines])))
    assert (read.values.reshape(5000, 10, 200) == pattern).all()


def test_a_huge_sparse_matrix_is_refused():
    matrix = sparse.coo_array(([1], ([0], [0])), shape=(100_000, 100_000))
    with pytest.raises(ValueError, match="past the limit"):
        as_responses(matrix, absent="wrong")


def test_a_grid_within_the_limit_must_also_fit_in_memory(monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 2**29)
    matrix = sparse.coo_array(([1], ([0], [0])), shape=(10_000, 10_000))
    with pytest.raises(ValueError, match=r"need 0\.7 GiB where 0\.5 GiB are free"):
        as_responses(matrix, absent="wrong")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_limit_on_file_size_holds_after_unpacking(write, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(ValueError, match="past the limit of 1 MiB"):
        read_responses(write(pack(b"0,1,1\n" * 2**18)))
