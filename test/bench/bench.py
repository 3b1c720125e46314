#!/usr/bin/env python3
"""Measures mini-stanc beside a tuned CmdStan, on one core, for each subfolder that has a model.stan.

A subfolder's data.json is its data. CmdStan is copied into the cache and builds the models there, with its
own make and the compiler that CXX names; the installation is only read.
"""

import argparse
import csv
import hashlib
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
DRIVER = HERE / "cmdstan_gradient.cpp"
TUNED_FLAGS = ("STANCFLAGS=--O1", "O=3", "CXXFLAGS_OPTIM=-march=native", "STAN_NO_RANGE_CHECKS=true")
POINTS = 4
TIMING_ROUNDS = 3
CHAINS = 4
GRADIENT_TOLERANCE = 1e-5


class Failure(Exception):
    """One model cannot be measured."""


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    more_is_better: bool


GRADIENT = Measure("Time per gradient", "ns", more_is_better=False)
FIRST_GRADIENT = Measure("Source to first gradient", "ms", more_is_better=False)
DRAWS_PER_SECOND = Measure("Effective draws per second", "1/s", more_is_better=True)
DRAWS_PER_GRADIENT = Measure("Effective draws per gradient", "per 1000", more_is_better=True)


@dataclass(frozen=True)
class Comparison:
    model: str
    measure: Measure
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        """Above 1 where mini-stanc is ahead."""
        return self.ours / self.theirs if self.measure.more_is_better else self.theirs / self.ours


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float


def run(command: Sequence[str | Path], folder: Path | None = None) -> Run:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        message = (done.stderr or done.stdout).strip()[-2000:]
        raise Failure(f"{Path(command[0]).name} exited with {done.returncode}: {message}")
    return Run(done.stdout, time.perf_counter() - start)


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


@dataclass(frozen=True)
class CmdStanModel:
    sampler: Path
    gradient_timer: Path
    build_seconds: float


class CmdStan:
    """A copy of an installation, with the models that it has built."""

    def __init__(self, installed: Path, cache: Path) -> None:
        settings = [str(installed), *TUNED_FLAGS, os.environ.get("CXX", ""), os.environ.get("CXXFLAGS", "")]
        makefiles = [path for path in (installed / "makefile", installed / "make/local") if path.exists()]
        contents = [path.read_bytes() for path in (DRIVER, *makefiles)]
        self.root = cache / digest(*map(str.encode, settings), *contents)
        copied = self.root / DRIVER.name
        if not copied.exists():
            shutil.copytree(installed, self.root, dirs_exist_ok=True)
            shutil.copy(DRIVER, copied)
        # The first build also compiles what all models share, which must not count against any of them.
        self.build(b"parameters { real x; } model { x ~ std_normal(); }")

    def build(self, source: bytes) -> CmdStanModel:
        # make sees only names that we chose, so no user's path can read as a rule or a command.
        target = Path("bench") / digest(source)
        folder = self.root / target
        record = folder / "build_seconds"
        if not record.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            (folder / "model.stan").write_bytes(source)
            seconds = run(["make", *TUNED_FLAGS, "KEEP_OBJECT=true", target / "model"], self.root).seconds
            (folder / "model.o").rename(folder / "gradient.o")
            run(["make", *TUNED_FLAGS, f"CMDSTAN_MAIN={DRIVER.name}", target / "gradient"], self.root)
            record.write_text(str(seconds))
        return CmdStanModel(folder / "model", folder / "gradient", float(record.read_text()))


def gradient_count(chain: Path) -> float:
    with chain.open(errors="replace") as lines:
        rows = csv.DictReader(line for line in lines if not line.startswith("#"))
        return sum(float(row["n_leapfrog__"]) for row in rows)


class Race:
    """One model under both engines."""

    def __init__(self, folder: Path, mini_stanc: Path, cmdstan: CmdStan, scratch: Path) -> None:
        self.name = folder.name
        self.mini_stanc = mini_stanc
        self.scratch = scratch
        self.source = folder / "model.stan"
        self.data = folder / "data.json"
        if not self.data.exists():
            self.data = scratch / "data.json"
            self.data.write_text("{}")
        self.peer = cmdstan.build(self.source.read_bytes())

    def run_ours(self, command: str, *options: str | Path) -> Run:
        model: list[str | Path] = [self.source, "--data", self.data]
        return run([self.mini_stanc, command, *model, "--threads", "1", *options])

    def gradients(self, point_count: int, seconds: float) -> tuple[Run, Run]:
        """Runs both engines at the same points, and returns our run, then CmdStan's."""
        theirs = run([self.peer.gradient_timer, self.data, str(point_count), str(seconds)])
        expected = json.loads(theirs.output)
        points = self.scratch / "points.json"
        points.write_text(json.dumps(expected["points"]))
        timing = ["--time", str(seconds)] if seconds > 0 else []
        ours = self.run_ours("log-prob", "--seed", "1", "--points", points, *timing)
        for answer, gradient in zip(json.loads(ours.output)["points"], expected["gradients"], strict=True):
            if "gradient" not in answer:
                raise Failure(f"mini-stanc rejects a point that CmdStan accepts: {answer['error']}")
            distance = math.dist([float(x) for x in answer["gradient"]], gradient)
            if not distance <= GRADIENT_TOLERANCE * (1 + math.hypot(*gradient)):
                raise Failure(f"the engines' gradients differ by {distance:.3g}")
        return ours, theirs

    def compare_gradients(self, seconds: float) -> list[Comparison]:
        # The engines take turns and each keeps its best, so that other work on the machine favours neither.
        timed = [self.gradients(POINTS, seconds / TIMING_ROUNDS) for _ in range(TIMING_ROUNDS)]
        first = [self.gradients(1, 0) for _ in range(TIMING_ROUNDS)]
        ours, theirs = (min(json.loads(r.output)["ns_per_gradient"] for r in runs) for runs in zip(*timed))
        our_start, their_start = (min(r.seconds for r in runs) for runs in zip(*first))
        their_start += self.peer.build_seconds
        return [
            Comparison(self.name, GRADIENT, ours, theirs),
            Comparison(self.name, FIRST_GRADIENT, 1e3 * our_start, 1e3 * their_start),
        ]

    def efficiency(self, chains: list[Path], seconds: float) -> tuple[float, float]:
        """The smallest bulk effective sample size of any column, per second and per 1000 gradients."""
        summary = run([self.mini_stanc, "summary", *chains, "--format", "csv"]).output
        sizes = [float(row["ess_bulk"]) for row in csv.DictReader(summary.splitlines())]
        effective = min((size for size in sizes if size > 0), default=0)
        gradients = sum(map(gradient_count, chains))
        if effective == 0 or gradients == 0:
            raise Failure("the chains did not move")
        return effective / seconds, 1e3 * effective / gradients

    def sample_ours(self, seed: int) -> tuple[float, float]:
        fit = self.scratch / f"fit-{seed}"
        options = ["--quiet", "--seed", str(seed), "--chains", str(CHAINS)]
        seconds = self.run_ours("compile-and-sample", *options, "--output", fit).seconds
        return self.efficiency(sorted(fit.glob("chain-*.csv")), seconds)

    def sample_theirs(self, seed: int) -> tuple[float, float]:
        chains = [self.scratch / f"cmdstan-{k + 1}.csv" for k in range(CHAINS)]
        seconds = 0.0
        for number, chain in enumerate(chains, 1):
            inputs = [f"id={number}", "data", f"file={self.data}", "random", f"seed={seed}"]
            seconds += run(
                [self.peer.sampler, "sample", *inputs, "output", f"file={chain}", "refresh=0"]
            ).seconds
        return self.efficiency(chains, seconds)

    def compare_sampling(self, seed_count: int) -> list[Comparison]:
        seeds = range(1, seed_count + 1)
        ours = map(statistics.median, zip(*map(self.sample_ours, seeds)))
        theirs = map(statistics.median, zip(*map(self.sample_theirs, seeds)))
        measures = (DRAWS_PER_SECOND, DRAWS_PER_GRADIENT)
        return [Comparison(self.name, *figures) for figures in zip(measures, ours, theirs, strict=True)]


def print_table(measure: Measure, rows: list[Comparison]) -> None:
    rows = sorted(rows, key=lambda row: row.ratio)
    width = max(len("model"), *(len(row.model) for row in rows))
    print(f"{measure.title} ({measure.unit})")
    print(f"  {'model':<{width}} {'mini-stanc':>12} {'CmdStan':>12} {'ratio':>9}")
    for row in rows:
        print(f"  {row.model:<{width}} {row.ours:12.1f} {row.theirs:12.1f} {row.ratio:8.2f}x")
    ratios = [row.ratio for row in rows]
    quartile = statistics.quantiles(ratios, method="inclusive")[0] if len(ratios) > 1 else ratios[0]
    mean = statistics.geometric_mean(ratios)
    print(f"  geometric mean {mean:.2f}x, lower quartile {quartile:.2f}x, worst {ratios[0]:.2f}x\n")


def parse_arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mini-stanc/bench"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    option = parser.add_argument
    option("models", type=Path, help="a folder with a subfolder for each model")
    option("names", nargs="*", help="measure only these subfolders")
    option("--cmdstan", type=Path, default=os.environ.get("CMDSTAN"), help="its folder (default: $CMDSTAN)")
    option(
        "--mini-stanc", type=Path, default=HERE.parents[1] / "build/mini-stanc", help="(default: %(default)s)"
    )
    option("--cache", type=Path, default=cache, help="for CmdStan's builds (default: %(default)s)")
    option(
        "--seconds", type=float, default=0.6, help="to time each engine's gradients (default: %(default)s)"
    )
    option("--seeds", type=int, default=3, help="sampling runs for each engine, or 0 (default: %(default)s)")
    arguments = parser.parse_intermixed_args()

    if arguments.cmdstan is None or not (arguments.cmdstan / "makefile").exists():
        parser.error("--cmdstan must name the folder that holds CmdStan's makefile")
    if not arguments.mini_stanc.is_file():
        parser.error(f"there is no {arguments.mini_stanc}: build it, or give --mini-stanc")
    if not 0 < arguments.seconds < math.inf or arguments.seeds < 0:
        parser.error("--seconds must be positive, and --seeds not negative")
    # CmdStan cannot read a table.
    folders = (path.parent for path in arguments.models.glob("*/model.stan"))
    found = sorted(folder.name for folder in folders if not (folder / "data.csv").exists())
    if missing := sorted(set(arguments.names) - set(found)):
        parser.error(f"{arguments.models} has no model named {missing[0]}")
    if not found:
        parser.error(f"no subfolder of {arguments.models} has a model.stan")
    arguments.names = arguments.names or found
    return arguments


def main() -> int:
    arguments = parse_arguments()
    print("Preparing CmdStan, which takes minutes the first time", file=sys.stderr)
    try:
        cmdstan = CmdStan(arguments.cmdstan.resolve(), arguments.cache.resolve())
    except (Failure, OSError) as failure:
        sys.exit(f"CmdStan cannot build a model: {failure}")

    results: list[Comparison] = []
    failures: list[str] = []
    for name in arguments.names:
        print(f"Measuring {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                folder = arguments.models.resolve() / name
                race = Race(folder, arguments.mini_stanc.resolve(), cmdstan, Path(scratch))
                results += race.compare_gradients(arguments.seconds)
                if arguments.seeds > 0:
                    results += race.compare_sampling(arguments.seeds)
            except Failure as failure:
                failures.append(f"{name} is left out of some tables: {failure}")

    for measure in dict.fromkeys(row.measure for row in results):
        print_table(measure, [row for row in results if row.measure == measure])
    for message in failures:
        print(message)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
