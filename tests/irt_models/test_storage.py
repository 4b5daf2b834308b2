import json
import resource
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from diagnostics import item_table, leaderboard
from irt_models import Cells, Priors, compat, fit, get_priors, load, save, simulate
from irt_models.model.results import FORMAT_VERSION, fitted_problem, observed_cells
from tests.irt_models.wider import log_likelihood_of_first_draw

NAMES = ["007", "NA", "1e5", "Zoë 齿", "a/b", "=1+1", "", " x "]


@pytest.fixture(scope="module")
def result():
    values = simulate("2pno", len(NAMES), 6, missing=0.1, seed=0).responses.values
    return fit(pd.DataFrame(values, index=NAMES), seed=2**63 - 1, progress=False)


@pytest.fixture
def path(result, tmp_path):
    save(result, tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_fit_comes_back_as_it_was_and_can_be_saved_over_itself(result, path):
    loaded = load(path)
    xr.testing.assert_identical(loaded, result)
    assert json.dumps(loaded.attrs) == json.dumps(result.attrs)
    pd.testing.assert_frame_equal(leaderboard(loaded), leaderboard(result))
    with pytest.raises(FileExistsError):
        save(loaded, path)
    save(loaded, path, force=True)
    xr.testing.assert_identical(load(path), result)


@pytest.mark.parametrize("options", [{"sampler": "em"}, {"item_draws": False}])
def test_other_kinds_of_fit_come_back(tmp_path, options):
    responses = simulate("bernoulli-beta", 8, 6, seed=0).responses
    result = fit(responses, "bernoulli-beta", seed=0, progress=False, **options)
    save(result, tmp_path / "fit.nc")
    xr.testing.assert_identical(load(tmp_path / "fit.nc"), result)


def test_plain_xarray_and_arviz_open_it(result, path):
    with xr.open_datatree(path) as tree:
        assert tree.attrs["format_version"] == FORMAT_VERSION
        assert tree["posterior"]["respondent"].values.tolist() == NAMES
    opened = compat.arviz().from_netcdf(path)
    np.testing.assert_array_equal(
        opened.posterior["ability"], result["posterior"]["ability"]
    )


def dates(unit, *values):
    return np.array(values, f"datetime64[{unit}]")


COVARIATES = pd.DataFrame(
    {
        "born": dates("s", "1500-01-01", "2000-01-01", "NaT"),
        "far": dates("s", "-0400-01-01", "0001-01-01", "12000-01-01"),
        "fine": dates("us", "1500-01-01T00:00:00.000001", "NaT", "9999-12-31"),
        "finest": dates("ns", "1680-01-01T00:00:00.000000001", "2260-01-01", "NaT"),
        "took": np.array([1, 10**11, "NaT"], "timedelta64[s]"),
        "key": pd.array([2**60 + 1, 2, 1], "Int64"),
        "unsigned": np.array([2**64 - 1, 0, 1], "u8"),
        "size": [np.inf, np.nan, 1e308],
    },
    index=list("abc"),
)


def with_covariates(result_from_draws, data):
    cells = Cells.from_grid(np.eye(3, 2), data.index, pd.RangeIndex(2))
    draws = {"ability": np.zeros((1, 2, 3)), "difficulty": np.zeros((1, 2, 2))}
    return result_from_draws(replace(cells, respondent_data=data), **draws)


def test_covariates_of_any_range_come_back(result_from_draws, tmp_path):
    odd = {"note": ["a\0b", "c", None], "gaps": pd.array([2**60 + 1, None, 1], "Int64")}
    result = with_covariates(result_from_draws, COVARIATES.assign(**odd))
    save(result, tmp_path / "fit.nc")
    xr.testing.assert_identical(loaded := load(tmp_path / "fit.nc"), result)
    data = observed_cells(loaded).respondent_data.rename_axis(None)
    for name, column in COVARIATES.items():
        np.testing.assert_array_equal(data[name].to_numpy(), np.array(column))
    assert data.loc["a", ["note", "gaps"]].tolist() == [r"a\x00b", str(2**60 + 1)]


def test_early_dates_open_as_xarray_wrote_them(result_from_draws, tmp_path):
    result = with_covariates(result_from_draws, COVARIATES[["born", "fine"]])
    result.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    xr.testing.assert_identical(load(tmp_path / "fit.nc"), result)


def test_attributes_that_netcdf_lacks_do_not_stop_a_save(result, tmp_path):
    edited = result.copy()
    edited["posterior"].attrs |= {"checked": True, "by": None, "notes": {"a": 1}}
    save(edited, tmp_path / "fit.nc")
    attrs = load(tmp_path / "fit.nc")["posterior"].attrs
    assert (attrs["checked"], attrs["notes"]) == (1, '{"a": 1}')
    assert edited["posterior"].attrs["checked"] is True


def test_a_full_disk_leaves_the_old_fit_whole(result, path):
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match=r"Could not write '.*fit\.nc'"):
            save(result, path, force=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


# A fit of 64 MB, whose draws are every second one of an array.
LARGE = """
    import resource, signal, sys, numpy as np, psutil, xarray as xr
    from irt_models import load, save
    from irt_models.io import netcdf
    names, path = [f"r{i}" for i in range(8000)], sys.argv[1]
    ability = np.arange(16e6).reshape(4, 500, 8000)[:, ::2]
    draws = {"ability": (("chain", "draw", "respondent"), ability)}
    result = xr.DataTree.from_dict({
        "/": xr.Dataset(attrs={"variant": "1pl", "format_version": 2}),
        "posterior": xr.Dataset(draws, {"respondent": names}),
    })
    save(result.isel(draw=[0], missing_dims="ignore"), path)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_saving_and_loading_need_no_second_copy(python, tmp_path):
    code = """
    def allow(n_bytes):
        cap = psutil.Process().memory_info().vms + int(n_bytes)
        resource.setrlimit(resource.RLIMIT_AS, (cap, resource.RLIM_INFINITY))
    load(path)
    allow(0.4 * ability.nbytes)
    save(result, path, force=True)
    allow(1.4 * ability.nbytes)
    loaded = load(path)["posterior"]["ability"].to_numpy()
    print(all(map(np.array_equal, loaded, ability)))
    """
    run = python(LARGE + code, tmp_path / "fit.nc")
    assert (run.stdout, run.returncode) == ("True\n", 0), run.stderr


@pytest.mark.slow
def test_a_write_may_fail_or_be_interrupted_anywhere(python, tmp_path):
    code = """
    before, write = open(path, "rb").read(), netcdf._UnfailingFile.write
    def attempt():
        try:
            save(result, path, force=True)
        except (OSError, KeyboardInterrupt) as error:
            print(type(error).__name__, open(path, "rb").read() == before)
    save(result, path + ".whole")
    size = len(open(path + ".whole", "rb").read())
    for cap in [0, 100, 5000, 300_000, size // 2, size - 200_000, size - 1]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (cap, resource.RLIM_INFINITY))
        attempt()
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    def interrupted_write(file, data):
        if file.tell() > size // 2:
            signal.raise_signal(signal.SIGINT)
        return write(file, data)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    netcdf._UnfailingFile.write = interrupted_write
    attempt()
    """
    run = python(LARGE + code, tmp_path / "fit.nc")
    assert run.stdout == "OSError True\n" * 7 + "KeyboardInterrupt True\n", run.stderr
    assert (run.stderr, run.returncode) == ("", 0)
    assert sorted(p.name for p in tmp_path.iterdir()) == ["fit.nc", "fit.nc.whole"]


@pytest.mark.parametrize("share", [0.001, 0.5, 0.999])
def test_a_cut_off_file_is_refused(path, share):
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match="cut off or damaged"):
        load(path)


def test_a_changed_draw_is_noticed(path):
    with h5py.File(path) as file:
        offset = file["posterior/ability"].id.get_chunk_info(0).byte_offset
    content = bytearray(path.read_bytes())
    content[offset + 5] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_a_newer_format_is_refused(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = FORMAT_VERSION + 1
    with pytest.raises(ValueError, match=f"version {FORMAT_VERSION + 1}.*upgrade"):
        load(path)


def test_other_files_are_not_taken_for_fits(write, tmp_path):
    xr.Dataset({"a": ("x", [1])}).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    for path in (tmp_path / "a.nc", write("a,b\n1,0\n"), write("", "empty.nc")):
        with pytest.raises(ValueError, match="not a saved fit"):
            load(path)


def sample_files(version):
    folder = Path(__file__).parents[1] / "release" / "saved" / f"fit-version-{version}"
    for name, expected in json.loads((folder / "expected.json").read_bytes()).items():
        result = load(folder / f"{name}.nc")
        assert result.attrs["format_version"] == FORMAT_VERSION
        assert isinstance(get_priors(result), Priors)
        yield result, expected


def test_the_first_format_version_still_opens():
    for result, expected in sample_files(1):
        assert leaderboard(result)["ability"].to_dict() == pytest.approx(expected)
        assert len(item_table(result)) == 5


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_every_later_format_version_still_opens(version):
    for result, expected in sample_files(version):
        assert log_likelihood_of_first_draw(result) == pytest.approx(expected)
        # It keeps its model: each variable of that has draws, and no other.
        drawn = {*result["posterior"], *result.children.get("latent", ())}
        assert drawn == set(fitted_problem(result).dims)
