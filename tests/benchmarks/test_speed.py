"""The speed benchmark runs; what it measures is not asserted."""

import pandas as pd
import pytest

from benchmarks.speed import peers as speed_peers
from benchmarks.speed import samplers as speed
from benchmarks.speed import wider


@pytest.mark.slow
def test_a_missing_peer_is_reported_and_left_out(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(speed_peers.shutil, "which", lambda _: None)
    parts = ["--part=mirt", "--part=nutpie", "--part=scaling"]
    speed.main(["--quick", *parts, f"--out={tmp_path}"])
    assert "mirt is missing" in capsys.readouterr().err
    assert not (tmp_path / "speed_mirt.csv").exists()
    both = pd.read_csv(tmp_path / "speed_nutpie.csv")
    assert both[["largest_rhat", "nutpie_largest_rhat"]].to_numpy().max() < 1.05
    assert len(pd.read_csv(tmp_path / "speed_scaling.csv")) == 4


@pytest.mark.slow
def test_the_wider_models_run_beside_nutpie(tmp_path):
    arguments = ["--quick", "--part=wider_nutpie", f"--out={tmp_path}"]
    speed.run_parts(wider.PARTS, None, arguments)
    both = pd.read_csv(tmp_path / "speed_wider_nutpie.csv")
    assert both[["largest_rhat", "nutpie_largest_rhat"]].to_numpy().max() < 1.05
