"""Fits and the workflow from Python, on models whose answers are known."""

import math
import os
import pickle
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import arviz
import mini_stanc as ms
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("error::mini_stanc.FitWarning")

EXAMPLES = Path(os.environ["MINI_STANC_EXAMPLES"])
NORMAL = """data { int N; vector[N] y; } parameters { real mu; }
model { mu ~ normal(0, 2); y ~ normal(mu, 1); }"""
Y = np.array([0.3, 1.9, 1.1, 0.2, 1.6, 0.8, 2.2, 0.9])
DATA = {"N": len(Y), "y": Y}
VARIANCE = 1 / (len(Y) + 0.25)
MEAN = Y.sum() * VARIANCE
GROUPS = """data { int N, J; array[N] int<lower=1, upper=J> site; vector[N] y; } parameters { vector[J] a; }
model { a ~ normal(0, 100); y ~ normal(a[site], 0.1); }"""


def normal_lpdf(x, mean, variance):
    return -0.5 * ((x - mean) ** 2 / variance + np.log(2 * math.pi * variance))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def fit():
    return ms.sample(NORMAL, DATA, seed=1, log_likelihood=True, posterior_predictive=True)


def test_arviz_takes_the_fit(fit):
    mu = fit.posterior.mu
    assert_allclose([mu.mean(), mu.var()], [MEAN, VARIANCE], atol=0.02)
    assert_array_equal(fit.observed_data.y, Y)
    assert fit.constant_data.N == 8 and fit.sample_stats.diverging.dtype == bool
    assert_allclose(fit.log_likelihood.y, normal_lpdf(Y, mu.values[..., None], 1))
    assert_allclose(fit.posterior_predictive.y.var(), 1 + VARIANCE, rtol=0.05)
    assert_allclose(arviz.loo(fit).elpd, ms.loo(fit)["elpd_loo"], atol=0.01)
    assert_allclose(arviz.ess(fit).mu, ms.summary(fit).loc["mu", "ess_bulk"], rtol=0.01)


def test_draws_are_those_of_the_command_line_and_no_file_is_written():
    folder = EXAMPLES / "eight_schools"
    own = ms.sample(folder / "model.stan", folder / "data.json", seed=3)
    assert not os.listdir()
    command = [
        "sample",
        folder / "model.stan",
        "--data",
        folder / "data.json",
        "--seed",
        "3",
        "--digits",
        "17",
    ]
    subprocess.run([os.environ["MINI_STANC"], *command], check=True, capture_output=True)
    assert own.posterior.equals(ms.read_fit("fit").posterior)
    assert ms.loo(own)["elpd_loo"] == ms.loo("fit")["elpd_loo"]


@pytest.mark.parametrize("example", ["hierarchical_non_centred", "ricker", "beverton_holt"])
def test_examples(example):
    fit = ms.sample(EXAMPLES / example / "model.stan", EXAMPLES / example / "data.json", seed=1)
    assert not ms.diagnose(fit).found_problems


def test_every_type_keeps_its_indices_there_and_back():
    program = """
    data { matrix[2, 3] m; array[2] tuple(int, vector[2]) pairs; complex_vector[2] z; array[0] real none; }
    parameters { real x; } model { x ~ normal(pairs[2].2[1], 1); }
    generated quantities {
      array[2] matrix[2, 3] both = {m, -m}; complex_vector[2] w = z; array[2] tuple(int, vector[2]) same = pairs; }"""
    m, z = np.asfortranarray(np.arange(6).reshape(2, 3)), np.array([1 + 2j, 3 - 4j])
    fit = ms.sample(program, {"m": m, "pairs": [(1, [2, 3]), (4, [5, 6])], "z": z, "none": []}, seed=1)
    first = fit.posterior.isel(chain=0, draw=0)
    assert_array_equal(first["both"], [m, -m])
    assert_array_equal(first["w"], z)
    assert_array_equal(first["same:2"], [[2, 3], [5, 6]])
    table = ms.summary(pickle.loads(pickle.dumps(fit)), vars="both,w", expr="pairs[2].1 + both[1, 2, 1]")
    assert list(table.loc[["both[2,1,3]", "pairs[2].1 + both[1, 2, 1]"], "mean"]) == [-2, 7]


def test_labels_become_coordinates():
    table = pd.DataFrame({"site": ["b", "a", "c", "a"], "y": [2, 1, 3, 1], "day": pd.Timestamp(0)})
    fit = ms.sample(GROUPS, table, seed=1)
    assert list(fit.posterior.site) == ["a", "b", "c"]
    assert_allclose(fit.posterior.a.mean(("chain", "draw")), [1, 2, 3], atol=0.02)
    assert_allclose(ms.predict(fit, pd.DataFrame({"site": ["c"]}), seed=1).y.mean(), 3, atol=0.02)
    with pytest.raises(ms.Error, match="has not seen the level 'd'"):
        ms.predict(fit, pd.DataFrame({"site": ["d"]}))


def test_categories_keep_their_order():
    site = pd.Categorical(["high", "low", "high"], ["low", "mid", "high"], ordered=True)
    fit = ms.sample(GROUPS, pd.DataFrame({"site": site, "y": [3, 1, 3]}), seed=1)
    assert list(fit.posterior.site) == ["low", "mid", "high"]
    assert_allclose(ms.predict(fit, seed=1).y.mean(("chain", "draw")), [3, 1, 3], atol=0.02)


@pytest.mark.parametrize(
    "y", [pd.Series([1, None, 2], dtype="Int64"), np.ma.masked_equal([1, 9, 2], 9), [1, None, 2]]
)
def test_missing_values(y):
    with pytest.raises(ms.Error, match=r"y\[2\] is a missing value.*`impute` y"):
        ms.sample(NORMAL, {"N": 3, "y": y})
    fit = ms.sample(NORMAL, {"N": 3, "y": y}, impute="y", seed=1)
    assert_allclose(fit.posterior.y.sel(y_dim_0="2").mean(), 3 / 2.25, atol=0.1)
    assert len(ms.loo(fit)["pointwise"]["name"]) == 2


def test_approximations_and_starts(fit):
    assert_allclose(ms.optimize(NORMAL, DATA, init={"mu": 3}).posterior.mu, MEAN, rtol=1e-5)
    for method in (ms.laplace, ms.pathfinder, ms.variational):
        mu = method(NORMAL, DATA, seed=1, draws=2000).posterior.mu
        assert mu.shape == (1, 2000)
        assert_allclose([mu.mean(), mu.var()], [MEAN, VARIANCE], atol=0.04)
    for init in (fit, [{"mu": 1}, {"mu": 2}], 0.5, "pathfinder"):
        again = ms.sample(NORMAL, DATA, chains=2, init=init, seed=1, save_warmup=True, warmup=150)
        assert again.warmup_posterior.mu.shape == (2, 150)
    more = ms.generate_quantities(NORMAL + "generated quantities { real b = 2 * mu; }", DATA, fit=fit)
    assert_allclose(more.posterior.b, 2 * fit.posterior.mu)


def test_workflow(fit):
    exact = normal_lpdf(Y, MEAN, 1).sum() + normal_lpdf(MEAN, 0, 4) - normal_lpdf(MEAN, MEAN, VARIANCE)
    assert_allclose(ms.evidence(fit)["log_evidence"], exact, atol=0.02)
    worse = ms.sample(NORMAL.replace("mu, 1", "mu, 9"), DATA, seed=1)
    assert [row["model"] for row in ms.compare({"worse": worse, "own": fit})["models"]] == ["own", "worse"]
    assert "mu" in repr(ms.sensitivity(fit)) and "elpd_kfold" in ms.loo(fit, kfold=4)
    assert "<html" in ms.report(fit).read_text()
    simulated = ms.simulate(NORMAL, {"N": 3}, seed=1, draws=4000)
    assert_allclose([simulated.prior.mu.var(), simulated.prior_predictive.y.var()], [4, 5], rtol=0.1)
    assert_allclose(ms.sample(NORMAL, DATA, prior_only=True, seed=1).prior.mu.var(), 4, rtol=0.1)
    assert not ms.calibrate(NORMAL, {"N": 3}, seed=1, simulations=50).found_problems
    part = fit.sel(chain=[3], draw=slice(0, 499))
    assert_allclose(ms.summary(part).loc["mu", "mean"], part.posterior.mu.mean())


def test_changed_data_are_refused(fit):
    changed = fit.copy(deep=True)
    changed["observed_data"]["y"][0] = 7
    with pytest.raises(ms.Error, match="not those that it was fitted to"):
        ms.loo(changed)


def test_moved_elements_are_refused():
    program = "parameters { matrix[2, 2] m; real draw; } model { to_vector(m) ~ std_normal(); draw ~ normal(5, 1); }"
    fit = ms.sample(program, seed=1, draws=1e3)
    assert_allclose([fit.posterior.draw_variable.mean(), ms.summary(fit).loc["draw", "mean"]], 5, atol=0.1)
    turned = fit.map_over_datasets(lambda group: group.transpose())
    for changed in (fit.sel(m_dim_0=[1, 0]), fit.sel(m_dim_0=1), turned):
        with pytest.raises(ms.Error, match="chosen, moved or renamed"):
            ms.summary(changed)


def test_a_fit_on_disk_resumes():
    first = ms.sample(NORMAL, DATA, seed=1, output="kept")
    assert first.posterior.equals(ms.sample(NORMAL, DATA, output="kept", resume=True).posterior)
    with pytest.raises(ms.Error, match="`overwrite`"):
        ms.sample(NORMAL, DATA, output="kept")


def test_problems_are_warnings_and_mistakes_are_errors(capsys):
    with pytest.warns(ms.FitWarning, match="effective sample size"):
        ms.sample(NORMAL + 'generated quantities { print("seen"); }', DATA, draws=20, seed=1)
    assert capsys.readouterr().err.count("seen") == 80
    for message, arguments in {
        "model.stan:1:9": {"program": "model { x ~ normal(0, 1); }"},
        "y is missing": {"data": {"N": 2}},
        "size 2": {"data": {"N": 2, "y": Y}},
        "cannot use y": {"data": {"N": 2, "y": [1, "a"]}},
        "`adapt_delta` must be": {"adapt_delta": 2},
        "not expected": {"adapt_gamma": 2},
    }.items():
        with pytest.raises(ms.Error, match=message):
            ms.sample(**{"program": NORMAL, "data": DATA, **arguments})


def test_ctrl_c_stops_a_fit_and_threads_share_the_process(fit):
    threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        ms.sample(NORMAL, DATA, draws=10**9, thin=10**6)
    with ThreadPoolExecutor(4) as pool:
        for again in pool.map(lambda _: ms.sample(NORMAL, DATA, seed=1), range(4)):
            assert again.posterior.equals(fit.posterior)
