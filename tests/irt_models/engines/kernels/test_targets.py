"""The kernels compile for a Mac's processor too. Nothing here can run them on one."""

import pytest
from llvmlite import binding, ir

from irt_models import Structure, fit, simulate
from irt_models.engines.kernels import compiled

APPLE = "arm64-apple-macosx11.0"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::irt_models.DataWarning")
def test_every_kernel_compiles_for_arm(monkeypatch):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(APPLE).create_target_machine("apple-m1", opt=1)
    used, address = set(), compiled._address
    monkeypatch.setattr(compiled, "_address", lambda *x: used.add(x) or address(*x))
    wide = {"structure": Structure(dimensions="topic", dif="group")}
    known = {
        "item_data": {"topic": [0, 1] * 4},
        "respondent_data": {"group": [0, 1] * 20},
    }
    for variant, model in [("3pno", {}), ("beta", {}), ("graded", wide)]:
        responses = simulate(variant, 40, 8, seed=0, **known, **model).responses
        fit(responses, variant, draws=4, seed=0, progress=False, **model)

    code = ""
    for key in [key for key, call in compiled._TRACED.items() if call in used]:
        module = ir.Module()
        module.triple = APPLE
        compiled.trace(module, key)
        code += machine.emit_assembly(binding.parse_assembly(str(module)))
    assert "fmla.4s" in code, "no vector instruction of ARM's"
