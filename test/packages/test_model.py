"""A program's log density, transforms and functions from Python."""

import math
import pickle

import mini_stanc as ms
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

FUNCTIONS = """functions {
  int kind(int x) { return 1; }
  int kind(real x) { return 2; }
  int kind(matrix x) { return 3; }
  vector apply(matrix m, vector v) { return m * v; }
  complex turn(complex z) { return z * 1i; }
  array[] tuple(int, real) swap(array[] tuple(real, int) pairs) { return {(pairs[2].2, pairs[1].1)}; }
  real noise_rng() { return normal_rng(0, 1); }
  void shout(real x) { print("x is ", x); if (x < 0) reject("negative"); }
  int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
}"""
PROGRAM = """data { real rate; } parameters { real<lower=0> s; matrix[2, 3] m; }
transformed parameters { real twice = 2 * s; }
model { s ~ exponential(rate); to_vector(m) ~ std_normal(); if (s > 100) reject("too large"); }"""


def test_density_and_transforms_survive_pickling(tmp_path):
    (tmp_path / "part.stan").write_text(FUNCTIONS)
    (tmp_path / "main.stan").write_text("#include part.stan\n" + PROGRAM)
    stored = pickle.dumps(ms.Model(tmp_path / "main.stan", {"rate": 3}))
    (tmp_path / "part.stan").unlink()
    model = pickle.loads(stored)
    m = np.arange(6.0).reshape(2, 3)
    point = model.unconstrain({"s": 2, "m": m})
    density, gradient = model.log_density_gradient(point)
    assert_allclose(density, math.log(3 * 2) - 6 - (m**2).sum() / 2 - 3 * math.log(2 * math.pi))
    assert_allclose(model.log_density(point, jacobian=False), density - math.log(2))
    assert_allclose(gradient, [1 - 6, *-point[1:]])
    assert_allclose(model.hessian(point), -np.diag([6] + [1] * 6), atol=1e-6)
    values = model.constrain(point, "transformed parameters")
    assert_array_equal(values["m"], m)
    assert_allclose(values["twice"], 4)
    assert model.functions.fibonacci(20) == 6765
    with pytest.raises(ms.Rejection, match="too large"):
        model.log_density(point + 9)
    with pytest.raises(ms.Error, match="needs 7"):
        model.log_density([0])


def test_functions(capsys):
    functions = ms.Functions(FUNCTIONS, seed=1)
    assert [functions.kind(x) for x in (1, 1.0, np.eye(2))] == [1, 2, 3]
    assert_array_equal(functions.apply([[1, 2], [3, 4]], [1, 0]), [1, 3])
    assert [functions.turn(2), functions.turn(1j)] == [2j, -1]
    assert functions.swap([(0.5, 1), (1.5, 2)]) == [(2, 0.5)]
    assert functions.noise_rng() == ms.Functions(FUNCTIONS, seed=1).noise_rng() != functions.noise_rng()
    with pytest.raises(ms.Rejection, match="negative"):
        functions.shout(-1)
    assert capsys.readouterr().out == "x is -1\n"
    with pytest.raises(ms.Error, match=r"int fibonacci\(int n\)"):
        functions.fibonacci(1.5)
    with pytest.raises(ms.Error, match="model.stan:5"):
        functions.apply(np.eye(2), [1, 2, 3])
