"""The commands that come before and after a fit."""

import json
import pathlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from . import _core, _trees
from ._call import Call, Fit
from ._values import Data, Path

_NOT_FINITE = {"NaN": np.nan, "Inf": np.inf, "-Inf": -np.inf}


class Findings(dict[str, Any]):
    """A command's figures by name. It prints as the command's table."""

    def __init__(self, result: _core.Result) -> None:
        super().__init__(_parse(result.json or "{}"))
        self.text = result.text
        #: Whether `diagnose` or `calibrate` has found a problem.
        self.found_problems = result.found_problems

    def __repr__(self) -> str:
        return self.text


def _parse(text: str) -> Any:
    def with_numbers(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: with_numbers(each) for name, each in value.items()}
        if isinstance(value, list):
            return [with_numbers(each) for each in value]
        return _NOT_FINITE.get(value, value)

    return with_numbers(json.loads(text))


def _figures(command: str, fit: Fit, options: Mapping[str, Any]) -> Findings:
    return Findings(Call(command, {**options, "format": "json"}).with_fit(fit).run())


def _refuse_folder(options: Mapping[str, Any]) -> None:
    if "output" in options:
        raise TypeError("this function returns its draws, and does not take `output`")


def summary(fit: Fit, quantiles: Sequence[float] | None = None, **options: Any) -> pd.DataFrame:
    """Means, quantiles and convergence measures, with a row for each element of `vars` and each `expr`."""
    listed = None if quantiles is None else ",".join(map(str, quantiles))
    rows = _figures("summary", fit, {"quantiles": listed, **options})["variables"]
    return pd.DataFrame.from_dict(rows, orient="index")


def diagnose(fit: Fit, **options: Any) -> Findings:
    """Says whether a fit can be trusted."""
    return Findings(Call("diagnose", options).with_fit(fit).run())


def loo(fit: Fit, **options: Any) -> Findings:
    """Cross-validates, with moment matching, and on request `refit`, `kfold` or `group`."""
    return _figures("loo", fit, options)


def log_likelihood(fit: Fit, **options: Any) -> xr.Dataset:
    """Each observation's term of the model block, at each draw."""
    own = {"pointwise": "log_likelihood", "no_moment_match": True}
    draws = Call("loo", {**options, **own}).with_fit(fit).run().draws
    return _trees.dataset(draws, draws.variables())


def compare(fits: Mapping[str, Fit], **options: Any) -> Findings:
    """Ranks fits to the same data by cross-validation, or with `evidence=True` by Bayes factors."""
    call = Call("compare", {**options, "format": "json"})
    for name, fit in fits.items():
        call.with_fit(fit, name)
    return Findings(call.run())


def sensitivity(fit: Fit, **options: Any) -> Findings:
    """Finds parameters that depend on their prior, or whose prior conflicts with the data."""
    return _figures("sensitivity", fit, options)


def evidence(fit: Fit, **options: Any) -> Findings:
    """Estimates the marginal likelihood, by bridge sampling."""
    return _figures("evidence", fit, options)


def report(fit: Fit, output: Path = "report.html", **options: Any) -> pathlib.Path:
    """Writes one HTML page of diagnostics and plots."""
    page = pathlib.Path(output)
    Call("report", {"output": page, **options}).with_fit(fit).run()
    return page


def predict(fit: Fit, data: Data = None, **options: Any) -> xr.Dataset:
    """Draws the outcomes from a fit, for its own data or for new ones."""
    _refuse_folder(options)
    draws = Call("predict", {"data": data, **options}).with_fit(fit).run().draws
    outcomes = _trees.dataset(draws, draws.variables())
    if isinstance(fit, xr.DataTree) and "observed_data" in fit:
        for name, observed in fit.children["observed_data"].data_vars.items():
            if name in outcomes and observed.dtype.kind == "i" and (outcomes[name] % 1 == 0).all():
                outcomes[name] = outcomes[name].astype(np.int64)
    return outcomes


def simulate(program: Path, data: Data = None, **options: Any) -> xr.DataTree:
    """Draws parameters into the group `prior`, and outcomes from those into `prior_predictive`."""
    _refuse_folder(options)
    if "data_sets" in options:
        raise TypeError("each draw of prior_predictive is a data set, so `data_sets` is not needed")
    call = Call("simulate", options).with_program(program, data)
    draws = call.run().draws
    assert call.program is not None
    outcomes = {*call.program.declared_data(), *call.program.variates()}
    groups: dict[str, list[_core.Variable]] = {}
    for variable in draws.variables():
        groups.setdefault("prior_predictive" if variable.name in outcomes else "prior", []).append(variable)
    return xr.DataTree.from_dict({group: _trees.dataset(draws, members) for group, members in groups.items()})


def calibrate(program: Path, data: Data = None, **options: Any) -> Findings:
    """Tests the sampler on simulated data, and writes the rank plots to `output`."""
    return Findings(Call("calibrate", options).with_program(program, data).run())


def check(program: Path, data: Data = None, **options: Any) -> None:
    """Raises Error for a mistake in the program or its data, without running it."""
    Call("check", options).with_program(program, data).run()


def explain(program: Path, data: Data = None, **options: Any) -> Findings:
    """Shows what a model compiles to, and where its time goes."""
    return Findings(Call("explain", options).with_program(program, data).run())
