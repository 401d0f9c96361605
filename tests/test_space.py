"""Paths, grid cells and rate maps, with no simulator."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hipposim import HipposimError, analysis
from hipposim.space.grid_cells import SPACINGS_M, GridCells
from hipposim.space.path_files import read_path
from hipposim.space.paths import sargolini, simulated_walk

ROWS = [(0.5, 0.10, 0.20), (1.0, 0.15, 0.25), (1.5, 0.25, 0.22), (2.0, 0.30, 0.30)]


def table(row, header=""):
    return header + "".join(row(*each) + "\n" for each in ROWS)


def plain(t, x, y):
    return f"{t},{x},{y}"


@pytest.mark.parametrize(
    "text",
    [
        table(plain),
        table(plain, "\ufeffRat 7, day 2\n\nTime,X,Y\n,,\n").replace("\n", "\r\n"),
        table(lambda t, x, y: f"{t};{x};{y}".replace(".", ","), "t;x;y\n"),
        table(lambda t, x, y: f"{t}  {x}  {y}", "# exported\n"),
        table(lambda t, x, y: f"{100 * y}\t{1e3 * t}\t{1e3 * x}", "y (cm)\ttime_ms\tposX [mm]\n"),
        table(lambda t, x, y: f"7,{t},{x},{y},run", ",timestamp,x,y,state\n"),
        table(lambda t, x, y: f"{1e3 * t},{100 * x},{100 * y}", "time,x,y\nms,cm,cm\n"),
        table(lambda t, x, y: f"{t} {x / 0.0254} {y / 0.0254}", "time (s) x (in) y (in)\n"),
        table(plain, "time,x,y\n0.1,0,0\n0.2,-1,-1\n"),
        table(plain, "time,x,y\n0.1,,\n0.2,NaN,NaN\n"),
    ],
)
def test_a_path_reads_the_same_however_it_was_saved(text, tmp_path):
    (tmp_path / "path.csv").write_bytes(text.encode())
    path = read_path(tmp_path / "path.csv")
    assert path.times == pytest.approx([0, 0.5, 1, 1.5])
    assert path.positions == pytest.approx(np.array(ROWS)[:, 1:])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row of numbers"),
        (table(plain) + "1.9,0.3,0.3", "line 5: time runs backwards"),
        (table(plain) + "2.5,O.3,0.3", "line 5, column 2: 'O.3' is not a number"),
        (table(lambda t, x, y: f"{t},{200 * x},{200 * y}"), "spans 40 m.*metres_per_unit"),
        (table(lambda t, x, y: f"{t},{50 * x},{50 * y}"), "mean speed"),
        (table(lambda t, x, y: f"{1e3 * t},{x},{y}"), "500 s apart.*seconds_per_unit"),
        (table(plain, "time,x (px),y (px)\n"), "set path.metres_per_unit"),
        (table(lambda *row: plain(*row) + ",1", "time,nose x,y,tail x\n"), "could be x"),
        (table(plain, "time,x,z\n"), "floor's axes.*path.columns"),
        (table(plain, "time,left,right\n"), "columns are not clear"),
        (table(plain, "time,x (cm),y\n"), "only one of x and y has a unit"),
        (table(plain) + "2.02,0.9,0.9\n2.5,0.9,0.8", "line 5: the animal jumps 0.85 m"),
        (table(lambda *row: plain(*row) + ",1"), "columns are not clear"),
        (table(lambda *row: plain(*row).replace(".", ","), "time,x,y\n"), "more cells than"),
    ],
)
def test_a_doubtful_path_is_refused(text, message, tmp_path):
    (tmp_path / "path.csv").write_text(text)
    with pytest.raises(HipposimError, match=message):
        read_path(tmp_path / "path.csv")


def test_given_units_and_a_linear_track(tmp_path):
    (tmp_path / "path.csv").write_text("frame,x (px)\n0,100\n10,110\n20,130\n")
    path = read_path(tmp_path / "path.csv", seconds_per_unit=0.04, metres_per_unit=0.002)
    assert path.at(np.array([0.2, 0.8])) == pytest.approx(np.array([[0.21, 0], [0.26, 0]]))


def test_columns_can_be_picked_and_speed_is_not_taken_for_y(tmp_path):
    (tmp_path / "path.csv").write_text(table(plain, "Time,Position (m),Speed (m/s)\n"))
    assert not read_path(tmp_path / "path.csv").positions[:, 1].any()
    picked = read_path(tmp_path / "path.csv", names="time, speed (m/s), position (m)")
    assert picked.positions == pytest.approx(np.array(ROWS)[:, :0:-1])


def test_the_simulated_rat_stays_in_the_box_and_runs_as_fast_as_the_real_one():
    paths = [sargolini(), simulated_walk(600, np.random.default_rng(0))]
    speeds = [np.hypot(*np.diff(p.positions, axis=0).T) / np.diff(p.times) for p in paths]
    assert np.median(speeds[1]) == pytest.approx(np.median(speeds[0]), rel=0.01)
    for path in paths:
        assert path.duration == pytest.approx(600, abs=0.5)
        assert 0 <= path.positions.min() < 0.02 < 0.98 < path.positions.max() <= 1


@given(st.integers(0, 99), st.integers(0, 5))
def test_grid_cells_repeat_on_a_hexagonal_lattice_and_not_between(seed, corner):
    rng = np.random.default_rng(seed)
    grids, places = GridCells.random(40, rng).realigned(rng), rng.random((50, 2))
    angle = grids.angles[0] + np.pi / 6 + corner * np.pi / 3
    step = SPACINGS_M[0] * np.array([np.cos(angle), np.sin(angle)])
    here, there, between = (grids.activity(places + n * step)[:, ::4] for n in (0, 1, 0.5))
    assert here == pytest.approx(there, abs=1e-4)
    assert here.max() > 0.7 and (here * between).max() < 0.05


def test_a_cell_that_fires_in_one_bin_of_eight_carries_three_bits():
    positions = np.array(list(np.ndindex(4, 2))) + 0.5
    counts = np.column_stack([np.eye(8)[3], np.ones(8), np.zeros(8)])
    maps = analysis.rate_maps(counts, positions, 0.5, [np.arange(6), np.arange(3)])
    assert maps.rates[0, 1, 1] == 2 and np.isnan(maps.rates[:, 4]).all()
    assert analysis.spatial_information(maps) == pytest.approx([3, 0, np.nan], nan_ok=True)
    smooth = analysis.rate_maps(counts, positions, 0.5, [np.arange(6), np.arange(3)], smoothing=1)
    assert smooth.rates[1, :4] == pytest.approx(2)  # neither walls nor unvisited bins dim it
    assert analysis.map_correlations(maps.rates, 3 * maps.rates)[0] == pytest.approx(1)


@given(st.integers(0, 60), st.integers(0, 99))
def test_a_takeover_is_found_in_noise_and_not_in_noise_alone(step, seed):
    times, noise = np.arange(-20, 100), np.random.default_rng(seed).uniform(-0.9, 0.9, 120)
    assert analysis.takeover_time(times, np.where(times < step, -1, 1) + noise) == step
    assert np.isnan(analysis.takeover_time(times, noise - 0.7))
    assert np.isnan(analysis.takeover_time(times, noise + 1))  # the old state never led
