"""Gridded fields give the EOFs of an independent calculation, however they are stored."""

from importlib.resources import files

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from click.testing import CliRunner
from decisions import decided
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from oracle import aligned

import eigenlens
from eigenlens import EigenlensError, analyze
from eigenlens.cli.main import main

STEPS = 48


def made(seasonal=0.0, latitudes=(90, 60, 45, 15, -10, -35), longitudes=range(0, 360, 45)):
    """Return monthly maps of three patterns and noise, north first, with a masked island."""
    random, lat, lon = np.random.default_rng(0), np.array(latitudes, "f4"), np.array(longitudes)
    patterns = random.normal(size=(3, len(lat), len(lon)))
    scores = random.normal(size=(STEPS, 3)) * [6, 3, 1.5]
    scores[:, 2] += seasonal * np.cos(2 * np.pi * np.arange(STEPS) / 12)
    cells = 280 + np.tensordot(scores, patterns, 1)
    cells += 0.2 * random.normal(size=cells.shape)
    cells[:, 2, 1:3] = np.nan
    time = pd.date_range("2001-01-01", periods=STEPS, freq="MS")
    coords = {"time": time, "lat": lat, "lon": lon}
    return xr.DataArray(cells, coords, name="tas", attrs={"units": "K"})


def eofs(field, k=3):
    """Return the variances, scores and regression maps, by an SVD of the weighted anomalies."""
    anomalies = field.values.astype(float) - field.values.mean(axis=0, dtype=float)
    weights = np.sqrt(np.cos(np.radians(field.lat.values.astype(float))))[:, None]
    left, sizes, _ = np.linalg.svd(
        np.nan_to_num(anomalies * weights).reshape(len(field), -1), full_matrices=False
    )
    maps = np.tensordot(left[:, :k].T, anomalies, 1) / (len(field) - 1) ** 0.5
    return sizes[:k] ** 2 / (len(field) - 1), left[:, :k] * sizes[:k], maps


def saved(field, path, **options):
    dataset = field.to_dataset()
    dataset["time_bnds"] = (("time", "nv"), np.zeros((len(field), 2)))
    dataset["land"] = field[0].isnull().drop_vars("time").astype("i1")
    dataset.to_netcdf(path, **{"engine": "h5netcdf"} | options)
    return path


FORMS = {
    "memory": lambda field, _: field,
    "time last": lambda field, _: field.transpose("lon", "lat", "time"),
    "one level": lambda field, _: field.expand_dims(level=[500], axis=1),
    "dataset": lambda field, _: field.to_dataset(),
    "dask": lambda field, _: field.chunk(time=10, lon=3),
    "file": lambda field, folder: saved(field, folder / "a.nc"),
    "classic file": lambda field, folder: saved(field, folder / "a.nc", engine="scipy"),
    "yearly files": lambda field, folder: [
        saved(part, folder / f"{year}.nc") for year, part in field.groupby("time.year")
    ],
}


@pytest.mark.parametrize(
    ("form", "in_parts"),
    [*((form, False) for form in FORMS), ("file", True), ("yearly files", True)],
)
def test_the_eofs(form, in_parts, tmp_path, monkeypatch):
    if in_parts:
        monkeypatch.setattr("eigenlens.io.annotated.WHOLE_BYTES", 0)
        monkeypatch.setattr("eigenlens.data.stores.BLOCK_BYTES", 1)
    field = made()
    variances, scores, maps = eofs(field)
    result = analyze(FORMS[form](field, tmp_path), k=3)
    found = result.to_xarray().transpose("time", "mode", "lat", "lon")
    signs = np.sign((found.scores.values * scores).sum(axis=0))
    assert_allclose(found.explained_variance, variances, rtol=1e-8)
    assert_allclose(found.scores * signs, scores, atol=1e-7)
    assert_allclose(found.patterns * signs[:, None, None], maps, atol=1e-6)  # the pole's too
    assert_allclose(np.square(found.components).sum(["lat", "lon"]), 1)
    assert_allclose(found["mean"], field.mean("time"))
    assert_array_equal(found.time, field.time)
    assert found.patterns.units == "K"
    assert (len(result.columns), result.imputed, result.scale) == (46, {}, "none")
    assert result.table("scores")["time"].to_list() == list(field.indexes["time"].date)


@pytest.mark.parametrize("steps", [20, 400])
def test_float32_keeps_the_pole(steps):
    field = made().isel(time=np.arange(steps) % STEPS).astype("f4")
    found = analyze(field, k=3).to_xarray().patterns.values[:, 0]
    assert_allclose(found, aligned(eofs(field)[2][:, 0], found), atol=1e-3)


def test_it_matches_the_eofs_package():
    standard = pytest.importorskip("eofs.standard")
    path = files("eofs") / "examples/example_data/sst_ndjfm_anom.nc"
    sst = xr.load_dataset(path, engine="scipy").sst
    weights = np.sqrt(np.cos(np.radians(sst.latitude.values.astype(float))))[:, None]
    theirs, ours = standard.Eof(sst.values, weights), analyze(sst, k=4).to_xarray()
    assert_allclose(ours.explained_variance, theirs.eigenvalues(4), rtol=1e-8)
    assert_allclose(abs(ours.components), abs(theirs.eofs(neofs=4)), atol=1e-8)


def test_masked_cells_are_decided_under_a_given_pca():
    result = analyze(made(), pca=analyze(made(), k=3).pca)
    (masked,) = decided(result, "masked")
    assert "2 of 48 cells" in masked.text


def test_an_asked_scale_replaces_the_weights():
    cells = made().values.reshape(STEPS, -1)
    expected = np.linalg.eigvalsh(np.cov(cells[:, ~np.isnan(cells[0])].T))[::-1]
    assert_allclose(analyze(made(), k=3, scale="none").variances[:3], expected[:3])


def test_a_saved_model_finds_its_cells_in_new_fields(tmp_path):
    field, model = made(), tmp_path / "a.pca"
    expected = analyze(field, k=3, model=model).scores
    other = field.assign_coords(lon=(field.lon + 180) % 360 - 180).sortby(["lon", "lat"])
    other = other.rename(lat="latitude").fillna(-5).transpose("lon", "time", "latitude")
    pca = eigenlens.load(model)
    assert_allclose(pca.transform(other), expected, atol=1e-9)
    assert_allclose(pca.transform(field[7]), expected[7:8], atol=1e-9)
    assert eigenlens.check(model, field + 30).rows == STEPS
    other.to_netcdf(tmp_path / "new.nc", engine="h5netcdf")
    line = ["transform", model, tmp_path / "new.nc", "-o", tmp_path / "scores.csv"]
    assert CliRunner().invoke(main, list(map(str, line))).exit_code == 0
    written = pl.read_csv(tmp_path / "scores.csv")
    assert written["time"][1] == "2001-02-01"
    assert_allclose(written[:, 1:], expected, atol=1e-9)
    with pytest.raises(EigenlensError, match="missing: '90°N 0°E'"):
        pca.transform(field.assign_coords(lon=field.lon + 1))


def test_the_key_names_the_variable(tmp_path):
    field, path = made(), tmp_path / "two.nc"
    xr.Dataset({"tas": field, "twice": 2 * field}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(EigenlensError, match="key=: 'tas', 'twice'"):
        analyze(path)
    assert_allclose(analyze(path, key="twice").variances[:3], 4 * eofs(field)[0])
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(EigenlensError, match="not a whole NetCDF file"):
        analyze(path)


def test_the_seasonal_cycle_is_found_in_any_calendar(tmp_path):
    field = made(seasonal=30)
    days = xr.date_range("2001-01-30", periods=STEPS, freq="30D", calendar="360_day")
    for data in (field, saved(field.assign_coords(time=days), tmp_path / "a.nc")):
        assert "PC1 is the seasonal cycle" in analyze(data).explain()
    anomalies = field.groupby("time.month") - field.groupby("time.month").mean()
    trend = field[:12] + 90 * xr.DataArray(np.arange(12), dims="time")
    for data in (made(), anomalies, trend):
        assert "seasonal" not in analyze(data).explain()


@pytest.mark.parametrize(
    ("longitudes", "eastwards"),
    [([0, 10, 20, 340, 350], [3, 4, 0, 1, 2]), ([-170, -160, 160, 170, 180], [2, 3, 4, 0, 1])],
)
def test_a_map_has_north_up_and_its_region_in_one_piece(longitudes, eastwards):
    field = made(longitudes=longitudes)
    ax = analyze(field.transpose("time", "lon", "lat"), k=3).plot.maps(2, ax=Figure().subplots())
    mesh, expected = ax.collections[0], eofs(field)[2][1, ::-1][:, eastwards]
    drawn = mesh.get_array().filled(np.nan)
    assert_allclose(drawn * np.sign(drawn[0, 0] * expected[0, 0]), expected, atol=1e-6)
    assert_allclose(np.diff(mesh.get_coordinates()[0, :, 0]), 10)
    assert mesh.get_coordinates()[0, 0, 1] < -35
    assert not ax.yaxis_inverted()
    assert "tas (K)" in mesh.colorbar.ax.get_ylabel()


def test_a_curved_grid_and_a_section_are_the_right_way_up():
    field = made().rename(lat="y", lon="x")
    lat, lon = xr.broadcast(field.y.reset_coords(drop=True), field.x.reset_coords(drop=True))
    dims = ("y", "x")
    curved = field.drop_vars(dims).assign_coords(
        nav_lat=(dims, lat.values), nav_lon=(dims, lon.values)
    )
    result = analyze(curved, k=3)
    assert_allclose(result.variances[:3], eofs(made())[0])
    ax = result.plot.maps(ax=Figure().subplots())
    assert (ax.get_ylabel(), ax.yaxis_inverted(), ax.xaxis_inverted()) == ("y", True, False)
    levels = ("plev", 100.0 * np.arange(1, 9), {"units": "hPa"})
    section = made().rename(lon="plev").assign_coords(plev=levels)
    ax = analyze(section).plot.maps(ax=Figure().subplots())
    assert (ax.get_ylabel(), ax.yaxis_inverted()) == ("plev", True)


def test_the_command_draws_the_maps(tmp_path):
    field = xr.concat([made(), 2 * made()], pd.Index([850, 500], name="level"))
    field.to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    line = ["analyze", tmp_path / "a.nc", "--plots", tmp_path, "--report", tmp_path / "a.html"]
    assert "level=500" in CliRunner().invoke(main, list(map(str, line))).stdout
    assert {"maps", "over-time"} <= {path.stem for path in tmp_path.glob("*.png")}
    assert 'alt="A map of PC1' in (tmp_path / "a.html").read_text("utf-8")


def test_a_matrix_with_no_time_is_a_bare_array():
    X = np.random.default_rng(0).normal(size=(30, 4))
    result = analyze(xr.DataArray(X))
    assert_allclose(result.variances, np.linalg.eigvalsh(np.cov(X.T))[::-1])
    with pytest.raises(EigenlensError, match="needs the analysis of a field"):
        result.to_xarray()
