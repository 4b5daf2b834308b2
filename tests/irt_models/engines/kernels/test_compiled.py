"""The hint against gathers reaches LLVM. It fails silently, so only this notices."""

import platform

import numba
import numpy as np
import pytest

from irt_models.engines.kernels.compiled import avoid_gathers


@pytest.mark.skipif(
    platform.machine().lower() not in ("x86_64", "amd64"), reason="the hint is for x86"
)
def test_a_table_lookup_compiles_without_gathers():
    @numba.njit(fastmath=True)
    def total(table, index):
        avoid_gathers()
        result = 0.0
        for k in range(len(index)):
            result += table[index[k]]
        return result

    table, index = np.arange(50.0), np.arange(1000, dtype=np.uint32) * 7 % 50
    assert total(table, index) == table[index].sum()
    [signature] = total.signatures
    assert "+prefer-no-gather" in total.inspect_llvm(signature)
    assert "vgather" not in total.inspect_asm(signature)
