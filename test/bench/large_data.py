#!/usr/bin/env python3
"""Writes a multilevel logistic regression in three forms, with seeded data of any size.

The folder gets loop.stan and vectorised.stan, which read data.json; brms.stan, which reads brms.json; and
point.json, for `mini-stanc log-prob --points`.
"""

import argparse
import json
import math
import random
from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path

PREDICTORS = 20
GROUPS = 1000
VALUES = [f"{hundredths / 100:g}" for hundredths in range(-199, 200)]
BY_HAND = """data {{
  int<lower=1> N, K, J;
  matrix[N, K] X;
  array[N] int<lower=1, upper=J> group;
  array[N] int<lower=0, upper=1> y;
}}
parameters {{
  vector[K] beta;
  real alpha;
  real<lower=0> tau;
  vector[J] u;
}}
model {{
  beta ~ normal(0, 2);
  alpha ~ normal(0, 2);
  tau ~ normal(0, 1);
  u ~ normal(0, tau);
  {}
}}
"""
AS_BRMS = """data {
  int<lower=1> N, K, Kc, J;
  matrix[N, K] X;
  array[N] int<lower=1> group;
  vector[N] Z;
  array[N] int y;
}
transformed data {
  matrix[N, Kc] Xc;
  vector[Kc] means_X;
  for (i in 2:K) {
    means_X[i - 1] = mean(X[, i]);
    Xc[, i - 1] = X[, i] - means_X[i - 1];
  }
}
parameters {
  vector[Kc] b;
  real Intercept;
  vector<lower=0>[1] sd_1;
  array[1] vector[J] z_1;
}
transformed parameters {
  vector[J] r_1 = sd_1[1] * z_1[1];
  real lprior = normal_lpdf(b | 0, 2) + student_t_lpdf(Intercept | 3, 0, 2.5);
  lprior += student_t_lpdf(sd_1 | 3, 0, 2.5) - student_t_lccdf(0 | 3, 0, 2.5);
}
model {
  vector[N] mu = rep_vector(0.0, N);
  mu += Intercept;
  for (n in 1:N) {
    mu[n] += r_1[group[n]] * Z[n];
  }
  target += bernoulli_logit_glm_lpmf(y | Xc, mu, b);
  target += lprior + std_normal_lpdf(z_1[1]);
}
generated quantities {
  real b_Intercept = Intercept - dot_product(means_X, b);
}
"""
PROGRAMS = {
    "loop": BY_HAND.format("for (n in 1:N) y[n] ~ bernoulli_logit(alpha + X[n] * beta + u[group[n]]);"),
    "vectorised": BY_HAND.format("y ~ bernoulli_logit(alpha + X * beta + u[group]);"),
    "brms": AS_BRMS,
}


def write_json(path: Path, sizes: dict[str, int], arrays: dict[str, Iterable[object]]) -> None:
    """Streams the arrays, in their order."""
    with path.open("w") as file:
        file.write(json.dumps(sizes).removesuffix("}"))
        for name, values in arrays.items():
            elements = iter(values)
            file.write(f',\n"{name}": [{next(elements)}')
            file.writelines(f",{element}" for element in elements)
            file.write("]")
        file.write("}\n")


def write_data(path: Path, rows: int, *, for_brms: bool) -> None:
    """The outcome depends on the group and the first predictor. brms's X begins with a column of ones."""
    rng = random.Random(1)
    effects = [rng.gauss(0, 0.5) for _ in range(GROUPS)]
    groups = rng.choices(range(1, GROUPS + 1), k=rows)
    outcomes = bytearray()

    def design() -> Iterator[str]:
        for group in groups:
            row = rng.choices(VALUES, k=PREDICTORS)
            outcomes.append(rng.random() < 1 / (1 + math.exp(-float(row[0]) - effects[group - 1])))
            yield f"[{'1,' if for_brms else ''}{','.join(row)}]"

    sizes = {"N": rows, "K": PREDICTORS, "J": GROUPS}
    arrays: dict[str, Iterable[object]] = {"X": design(), "group": groups, "y": outcomes}
    if for_brms:
        sizes |= {"K": PREDICTORS + 1, "Kc": PREDICTORS}
        arrays["Z"] = repeat(1, rows)
    write_json(path, sizes, arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, program in PROGRAMS.items():
        (options.folder / f"{name}.stan").write_text(program)
    (options.folder / "point.json").write_text(json.dumps([[0.1] * (PREDICTORS + 2 + GROUPS)]))
    write_data(options.folder / "data.json", options.rows, for_brms=False)
    write_data(options.folder / "brms.json", options.rows, for_brms=True)


if __name__ == "__main__":
    main()
