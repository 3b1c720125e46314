"""The commands that fit a program."""

import os
from collections.abc import Sequence
from typing import Any

import xarray as xr

from . import _core, _trees, _workflow
from ._call import Call, Fit, warn
from ._values import Data, Path, load_arrays


def _read_draws(paths: Sequence[Path]) -> _core.Draws:
    draws, problems = _core.Draws.read([os.fspath(path) for path in paths])
    for problem in problems:
        warn(problem)
    return draws


def _fit(command: str, program: Path, data: Data, options: dict[str, Any]) -> xr.DataTree:
    call = Call(command, options).with_program(program, data)
    draws = call.run().draws
    if options.get("output") is not None:
        draws = _read_draws([options["output"]])
    assert call.program is not None
    arrays = load_arrays(data) if isinstance(data, str | os.PathLike) else call.arrays
    return _trees.fit_tree(draws, _trees.data_groups(arrays, call.program.variates()))


def sample(
    program: Path,
    data: Data = None,
    *,
    seed: int | None = None,
    chains: int | None = None,
    draws: int | None = None,
    init: Any = None,
    log_likelihood: bool = False,
    posterior_predictive: bool = False,
    **options: Any,
) -> xr.DataTree:
    """Draws from the posterior of a program, given as text or as a path.

    `data` is a dict, a DataFrame or a file. `init` is a dict, a list with one for each chain, an earlier fit,
    a radius or "pathfinder". The last two options add those groups, derived from the model block.
    """
    fit = _fit(
        "sample", program, data, {"seed": seed, "chains": chains, "draws": draws, "init": init, **options}
    )
    shared = {name: options[name] for name in ("threads", "quiet") if name in options}
    if log_likelihood:
        fit["log_likelihood"] = _workflow.log_likelihood(fit, **shared)
    if posterior_predictive:
        fit["posterior_predictive"] = _workflow.predict(fit, seed=seed, **shared)
    return fit


def optimize(program: Path, data: Data = None, **options: Any) -> xr.DataTree:
    """Finds the mode, as a fit of one draw."""
    return _fit("optimize", program, data, options)


def laplace(program: Path, data: Data = None, **options: Any) -> xr.DataTree:
    """Draws from the normal approximation at the mode."""
    return _fit("laplace", program, data, options)


def pathfinder(program: Path, data: Data = None, **options: Any) -> xr.DataTree:
    """Draws from an approximation found along the optimiser's paths."""
    return _fit("pathfinder", program, data, options)


def variational(program: Path, data: Data = None, **options: Any) -> xr.DataTree:
    """Draws from the normal that is closest to the posterior."""
    return _fit("variational", program, data, options)


def generate_quantities(program: Path, data: Data = None, *, fit: Fit, **options: Any) -> xr.DataTree:
    """Runs a program over the parameters of an earlier fit."""
    return _fit("generate-quantities", program, data, {"fit": fit, **options})


def read_fit(*paths: Path) -> xr.DataTree:
    """Reads an output folder, or Stan CSV files with a chain each."""
    return _trees.fit_tree(_read_draws(paths), {})
