#!/usr/bin/env python3
"""Writes three models whose runs go on other things than gradients, each in a subfolder with seeded data.

`regression` and `counts` have long generated quantities, and `wide` has 100,000 parameters.
"""

import argparse
import json
import random
from pathlib import Path

REGRESSION = """data { int N, K; matrix[N, K] X; vector[N] y; array[N] int z; }
parameters { real a; vector[K] b; real<lower=0> sigma; real c, d; }
model {
  b ~ normal(0, 1);
  y ~ normal_id_glm(X, a, b, sigma);
  z[1:500] ~ poisson_log(c + d * X[1:500, 1]);
}
generated quantities {
  vector[N] log_lik;
  array[N] real y_rep;
  array[N] int z_rep;
  {
    vector[N] mu = a + X * b;
    for (n in 1:N) log_lik[n] = normal_lpdf(y[n] | mu[n], sigma);
    y_rep = normal_rng(mu, sigma);
    for (n in 1:N) z_rep[n] = poisson_log_rng(c + d * X[n, 1]);
  }
}
"""
COUNTS = """data { int N, J; array[N] int g; vector[N] x; array[N] int y, c; }
parameters { real b; vector[J] u; real<lower=0> phi; }
model {
  b ~ normal(0, 0.3);
  u ~ normal(0, 0.5);
  phi ~ gamma(20, 4);
}
generated quantities {
  vector[N] log_lik, log_lik2;
  array[N] int y_rep, c_rep;
  for (n in 1:N) {
    real eta = u[g[n]] + b * x[n];
    log_lik[n] = bernoulli_logit_lpmf(y[n] | eta);
    y_rep[n] = bernoulli_logit_rng(eta);
    log_lik2[n] = neg_binomial_2_log_lpmf(c[n] | eta, phi);
    c_rep[n] = neg_binomial_2_log_rng(eta, phi);
  }
}
"""
WIDE = """data { int N; vector[N] y; }
parameters { real mu; real<lower=0> tau; vector[N] z; }
model {
  mu ~ normal(0, 1);
  tau ~ normal(1, 0.002);
  z ~ std_normal();
  y ~ normal(0.01 * mu + tau * z, 1);
}
"""


def write_model(folder: Path, program: str, **data: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.stan").write_text(program)
    (folder / "data.json").write_text(json.dumps(data))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder: Path = parser.parse_args().folder

    rng = random.Random(1)
    rows = [[round(rng.gauss(0, 1), 4) for _ in range(5)] for _ in range(10_000)]
    outcomes = [round(sum(row) * 0.3 + rng.gauss(0, 1), 4) for row in rows]
    counts = [rng.randrange(6) for _ in rows]
    write_model(folder / "regression", REGRESSION, N=len(rows), K=5, X=rows, y=outcomes, z=counts)
    outcomes = [round(rng.gauss(0, 2**0.5), 4) for _ in range(100_000)]
    write_model(folder / "wide", WIDE, N=len(outcomes), y=outcomes)

    rng = random.Random(2)
    each = range(50_000)
    write_model(
        folder / "counts",
        COUNTS,
        N=len(each),
        J=500,
        g=[rng.randrange(500) + 1 for _ in each],
        x=[round(rng.gauss(0, 1), 3) for _ in each],
        y=[rng.randrange(2) for _ in each],
        c=[rng.randrange(9) for _ in each],
    )


if __name__ == "__main__":
    main()
