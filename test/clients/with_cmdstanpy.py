"""cmdstanpy and ArviZ on a model whose posterior is known."""

import contextlib
import io
import math
import os
import shutil
import subprocess
import unittest
from pathlib import Path

import arviz
import cmdstanpy
import numpy as np
from cmdstanpy import CmdStanModel
from numpy.testing import assert_allclose, assert_array_equal

DATA = {"N": 20, "y": [1] * 7 + [0] * 13}
MEAN = 9 / 24
QUIET = {"seed": 1, "show_progress": False}


def coin(path="coin.stan", parts="parts", **options):
    return CmdStanModel(stan_file=path, stanc_options={"include-paths": [parts]}, **options)


class Client(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.model = coin()
        cls.fit = cls.model.sample(DATA, seed=1)

    def test_draws_reach_arviz(self):
        theta = self.fit.stan_variable("theta")
        assert_allclose([theta.mean(), theta.std()], [MEAN, math.sqrt(MEAN * (1 - MEAN) / 25)], atol=0.01)
        assert_allclose(self.fit.stan_variable("m")[:, 1, 0], 4 * theta, rtol=1e-6)
        tree = arviz.from_cmdstanpy(cmdstanpy.from_csv(self.fit.runset.csv_files), log_likelihood="log_lik")
        self.assertEqual(tree.posterior["m"].shape, (4, 1000, 2, 3))
        self.assertEqual(int(tree.sample_stats["diverging"].sum()), 0)
        self.assertLess(float(arviz.rhat(tree)["theta"]), 1.01)

    def test_reads_the_files_of_the_sample_command(self):
        Path("own.stan").write_text("parameters { real x; } model { x ~ normal(3, 1); }")
        command = [os.environ["MINI_STANC"], "sample", "own.stan", "--output", "own", "--seed", "1"]
        subprocess.run(command, check=True, capture_output=True)
        x = cmdstanpy.from_csv("own").stan_variable("x")
        self.assertEqual(x.shape, (4000,))
        assert_allclose(x.mean(), 3, atol=0.1)

    def test_tools(self):
        summary = self.fit.summary(percentiles=(10, 90))
        z = self.fit.stan_variable("z")
        mad = 1.4826 * np.median(abs(z - np.median(z)))
        expected = [z.mean(), mad, np.quantile(z, 0.9)]
        assert_allclose(summary.loc["z", ["Mean", "MAD", "90%"]], expected, rtol=1e-5)
        self.assertGreater(summary.loc["z", "ESS_bulk/s"], 0)
        self.assertEqual(list(summary.index[:5]), ["lp__", "theta", "z", "m[1,1]", "m[1,2]"])
        self.assertIn("no problems detected", self.fit.diagnose())
        self.assertEqual(self.model.src_info()["inputs"]["y"], {"type": "int", "dimensions": 1})
        with contextlib.redirect_stdout(io.StringIO()) as formatted:
            self.model.format(canonicalize=True)
        self.assertIn("return 2;", formatted.getvalue())

    def test_one_process_gives_the_same_chains(self):
        shutil.copy("coin.stan", "threaded.stan")
        model = coin("threaded.stan", cpp_options={"STAN_THREADS": True})
        assert_array_equal(model.sample(DATA, seed=1).draws(), self.fit.draws())
        split = model.sample(DATA, chains=1, threads_per_chain=3, **QUIET)
        self.assertEqual(split.metadata.cmdstan_config["num_threads"], 3)
        assert_array_equal(split.draws()[:, 0], self.fit.draws()[:, 0])
        creep = {"adapt_engaged": False, "iter_warmup": 0, "step_size": 1e-9, "max_treedepth": 1}
        still = model.sample(DATA, chains=2, inits=[{"z": 3}, {"z": 4}], **creep, **QUIET)
        assert_allclose(still.stan_variable("z"), [3] * 1000 + [4] * 1000, atol=1e-5)

    def test_sampler_settings(self):
        dense = self.model.sample(DATA, chains=2, metric="dense_e", save_warmup=True, thin=3, **QUIET)
        self.assertEqual(dense.draws(inc_warmup=True).shape[0], 668)
        assert_allclose(dense.inv_metric[:, 1, 1], 4, rtol=0.5)
        fixed = {"adapt_engaged": False, "iter_warmup": 0, "step_size": 0.5, "chains": 1}
        again = self.model.sample(DATA, inv_metric=dense.inv_metric[0], **fixed, **QUIET)
        assert_allclose(again.inv_metric[0], dense.inv_metric[0], rtol=1e-6)
        assert_array_equal(again.method_variables()["stepsize__"], 0.5)

    def test_simulation(self):
        model = CmdStanModel(stan_file="simulation.stan")
        for options in ({}, {"fixed_param": True}, {"save_warmup": True, "thin": 3}):
            assert_allclose(model.sample(**options, **QUIET).stan_variable("x").mean(), 3, atol=0.1)

    def test_optimize(self):
        assert_allclose(self.model.optimize(DATA, seed=1).stan_variable("theta"), 8 / 22, rtol=1e-5)
        steps = self.model.optimize(DATA, seed=1, jacobian=True, save_iterations=True)
        assert_allclose(steps.stan_variable("theta"), MEAN, rtol=1e-5)
        self.assertTrue((np.diff(steps.optimized_iterations_pd["lp__"]) >= 0).all())

    def test_approximations(self):
        for method in (self.model.laplace_sample, self.model.pathfinder, self.model.variational):
            method(DATA, seed=1, output_dir=method.__name__)
            fit = cmdstanpy.from_csv(str(max(Path(method.__name__).glob("*.csv"), key=os.path.getsize)))
            options = {"mean": False} if method == self.model.variational else {}
            z = fit.stan_variable("z", **options)
            self.assertEqual(len(z), 1000)
            assert_allclose([z.mean(), z.std()], [1, 2], atol=0.3)
        paths = self.model.pathfinder(DATA, seed=1, psis_resample=False, num_single_draws=50)
        self.assertEqual(len(paths.draws()), 200)
        started = self.model.sample(DATA, inits=paths.create_inits(), **QUIET)
        assert_allclose(started.stan_variable("theta").mean(), MEAN, atol=0.01)

    def test_generate_quantities(self):
        again = self.model.generate_quantities(DATA, self.fit, seed=2)
        assert_allclose(again.stan_variable("log_lik"), self.fit.stan_variable("log_lik"), rtol=1e-6)
        warm = self.model.sample(DATA, chains=1, save_warmup=True, **QUIET)
        for fit in (warm, self.model.variational(DATA, seed=1)):
            options = {} if fit is warm else {"mean": False}
            again = self.model.generate_quantities(DATA, fit, seed=2).stan_variable("log_lik", **options)
            assert_allclose(again, fit.stan_variable("log_lik", **options), rtol=1e-6)

    def test_log_prob_and_gradients(self):
        row = self.model.log_prob({"theta": 0.5, "z": 3}, DATA, jacobian=False)
        lp = math.log(6 * 0.5**22) - 0.5 - math.log(2 * math.sqrt(2 * math.pi))
        assert_allclose(row[["lp__", "g_theta", "g_z"]].iloc[0], [lp, -3, -0.5], rtol=1e-6)
        assert_allclose(self.model.diagnose({"theta": 0.5, "z": 3}, DATA)["finite_diff"], [-3, -0.5], rtol=1e-5)

    def test_errors_reach_the_user(self):
        with self.assertRaisesRegex(RuntimeError, r"coin.stan:7:.*y"):
            self.model.sample({"N": 1, "y": [2]}, **QUIET)
        with self.assertRaisesRegex(RuntimeError, "cannot honour algorithm=newton"):
            self.model.optimize(DATA, algorithm="Newton")
        Path("wrong.stan").write_text("model { x ~ normal(0, 1); }")
        with self.assertRaisesRegex(ValueError, "wrong.stan:1:9"):
            CmdStanModel(stan_file="wrong.stan")

    def test_awkward_paths(self):
        for name in ("a b", "it's$(HOME)#;%:"):
            folder = shutil.copytree("parts", name)
            model = coin(shutil.copy("coin.stan", folder), folder)
            assert_array_equal(model.sample(DATA, output_dir=folder, **QUIET).draws(), self.fit.draws())
        with self.assertRaisesRegex(ValueError, "cannot take a path that holds '='"):
            coin(shutil.copy("coin.stan", "a=b.stan"))


unittest.main()
