"""The speed benchmark runs; what it measures is not asserted."""

import pandas as pd
import pytest

from benchmarks.speed import peers as speed_peers
from benchmarks.speed import samplers as speed


@pytest.mark.slow
def test_a_missing_peer_is_reported_and_left_out(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(speed_peers.shutil, "which", lambda _: None)
    speed.main(["--quick", "--part=efficiency", "--part=scaling", f"--out={tmp_path}"])
    assert "MCMCpack is missing" in capsys.readouterr().err
    efficiency = pd.read_csv(tmp_path / "speed_efficiency.csv")
    assert efficiency["sampler"].tolist() == ["metropolis"]
    assert efficiency["largest_rhat"].item() < 1.05
    assert len(pd.read_csv(tmp_path / "speed_scaling.csv")) == 4
