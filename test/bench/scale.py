#!/usr/bin/env python3
"""Measures large models at a tenth of their size and in full, on seeded data written with all 17 digits.

The time to the first gradient is that of a whole run of log-prob on one thread, from source text and JSON.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREDICTORS = 20
ROWS_PER_GROUP = 100
REGRESSION = """
data {{
  int N, K, J;
  matrix[N, K] x;
  array[N] int<lower=1, upper=J> group;
  array[N] int<lower=0, upper=1> success;
  vector[N] y;
}}
parameters {{ real alpha; vector[K] beta; vector[J] u; real<lower=0> tau, sigma; }}
model {{ [tau, sigma] ~ normal(0, 1); u ~ normal(0, tau); {} }}
"""
LIKELIHOODS = {
    "logistic, loop": "for (n in 1:N) success[n] ~ bernoulli_logit(alpha + x[n] * beta + u[group[n]]);",
    "logistic, vectorised": "success ~ bernoulli_logit(alpha + x * beta + u[group]);",
    "Gaussian, loop": "for (n in 1:N) y[n] ~ normal(alpha + x[n] * beta + u[group[n]], sigma);",
    "Gaussian, vectorised": "y ~ normal(alpha + x * beta + u[group], sigma);",
}
MANY_PARAMETERS = """
data { int N; vector[N] y; }
parameters { real mu; real<lower=0> tau; vector[N] theta; }
model { theta ~ normal(mu, tau); y ~ student_t(4, theta, 1); }
"""
RECURRENCE = """
data { int N; vector[N] y; }
parameters { real<lower=0, upper=1> a, b; }
model {
  real h = 1;
  for (t in 1:N) { y[t] ~ normal(0, sqrt(h)); h = 0.1 + a * square(y[t]) + b * h; }
}
"""


@dataclass(frozen=True)
class Case:
    name: str
    size: int
    program: str
    dimension: int


def write_regression(path: Path, rows: int, rng: random.Random) -> None:
    """Streams the numbers, since a child process starts with this one's memory as its peak."""
    groups = rows // ROWS_PER_GROUP
    columns = {
        "x": ([rng.uniform(-1, 1) for _ in range(PREDICTORS)] for _ in range(rows)),
        "group": (rng.randint(1, groups) for _ in range(rows)),
        "success": (rng.randint(0, 1) for _ in range(rows)),
        "y": (rng.gauss(0, 1) for _ in range(rows)),
    }
    with path.open("w") as file:
        file.write(f'{{"N": {rows}, "K": {PREDICTORS}, "J": {groups}')
        for name, values in columns.items():
            file.write(f', "{name}": [{next(values)}')
            file.writelines(f", {value}" for value in values)
            file.write("]")
        file.write("}")


def cases(data: Path, rows: int) -> Iterator[Case]:
    """Writes each case's data just before it is yielded."""
    rng = random.Random(1)
    for size in (rows // 10, rows):
        write_regression(data, size, rng)
        for name, likelihood in LIKELIHOODS.items():
            yield Case(name, size, REGRESSION.format(likelihood), PREDICTORS + size // ROWS_PER_GROUP + 3)
    for size in (rows // 100, rows // 10):
        data.write_text(json.dumps({"N": size, "y": [rng.gauss(0, 1) for _ in range(size)]}))
        yield Case("one parameter a row", size, MANY_PARAMETERS, size + 2)
        yield Case("recurrence", size, RECURRENCE, 2)


def measure(binary: Path, folder: Path, case: Case) -> str:
    (folder / "model.stan").write_text(case.program)
    (folder / "point.json").write_text(json.dumps([[0.1] * case.dimension]))
    command = [str(binary), "log-prob", "model.stan", "--data", "data.json", "--points", "point.json"]
    start = time.perf_counter()
    child = subprocess.Popen([*command, "--threads", "1"], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise subprocess.CalledProcessError(child.returncode, command)
    row = f"| {case.name} | {case.size:,} | {seconds:.2f} | {usage.ru_maxrss * 1024 / 1e6:.0f} |"
    for threads in ("1", "2"):
        timed = [*command, "--threads", threads, "--time", "1"]
        answer = json.loads(subprocess.check_output(timed, cwd=folder))
        if "error" in answer["points"][0]:
            raise RuntimeError(answer["points"][0]["error"])
        row += f" {answer['ns_per_gradient'] / 1e6:.3f} |"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mini-stanc", type=Path, default=ROOT / "build/mini-stanc")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the largest regressions")
    options = parser.parse_args()
    print("| Model | Rows | First gradient (s) | Peak memory (MB) | Gradient (ms) | On two threads (ms) |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for case in cases(Path(folder) / "data.json", options.rows):
            print(measure(options.mini_stanc.resolve(), Path(folder), case), flush=True)


if __name__ == "__main__":
    main()
