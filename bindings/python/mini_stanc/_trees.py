"""Between draws and the DataTree that ArviZ takes. A tree holds all that later commands need."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from . import _core
from ._values import Arrays, cells_of, to_array, typed

_STATISTICS = {
    "accept_stat__": ("acceptance_rate", np.float64),
    "stepsize__": ("step_size", np.float64),
    "treedepth__": ("tree_depth", np.int64),
    "n_leapfrog__": ("n_steps", np.int64),
    "divergent__": ("diverging", np.bool_),
}
_SAMPLE_DIMENSIONS = ("chain", "draw")
_DATA_GROUPS = ("observed_data", "constant_data")


def shaped(values: NDArray[np.float64], variable: _core.Variable) -> NDArray[Any]:
    """Unfolds the last axis, which has the variable's columns."""
    values = typed(values, variable.number)
    outer = values.ndim - 1
    sizes = [axis.size for axis in variable.axes]
    cells = values.reshape(*values.shape[:-1], *reversed(sizes)) if sizes or outer else values.reshape(())
    return cells.transpose([*range(outer), *reversed(range(outer, cells.ndim))])


def dataset(draws: _core.Draws, variables: Iterable[_core.Variable], warmup: bool = False) -> xr.Dataset:
    chains, rows = draws.chain_count(), draws.rows(warmup)
    coordinates: dict[str, Any] = {"chain": np.arange(chains), "draw": np.arange(rows)}
    contents = {}
    for variable in variables:
        positions = variable.columns
        values = np.empty((chains, rows, len(positions)))
        draws.copy(variable, values, warmup)
        name, cells, attributes = variable.name, shaped(values, variable), {}
        if name.endswith("__"):
            attributes["columns"] = name
        elif not variable.is_plain or name in _SAMPLE_DIMENSIONS:
            attributes["columns"] = ",".join(np.array(draws.columns)[positions])
        if name in _SAMPLE_DIMENSIONS:
            name += "_variable"
        if any(axis.labels for axis in variable.axes):
            attributes["labels"] = json.dumps([axis.labels for axis in variable.axes])
        if name.endswith("__"):
            name, dtype = _STATISTICS.get(name, (name.removesuffix("__"), np.float64))
            cells = cells.astype(dtype)
        dimensions = list(_SAMPLE_DIMENSIONS)
        for k, axis in enumerate(variable.axes):
            is_named = axis.name and axis.name not in dimensions
            dimensions.append(axis.name if is_named else f"{name}_dim_{k}")
            coordinates[dimensions[-1]] = axis.labels or np.arange(axis.size)
        contents[name] = (dimensions, cells, attributes)
    return xr.Dataset(
        contents, coordinates, {"inference_library": "mini-stanc", "sample_dims": ["chain", "draw"]}
    )


def _stored(name: str, array: _core.Array) -> Iterator[tuple[str, xr.DataArray]]:
    """Each field of a tuple is a variable of its own, such as pair:1."""
    for position, field in enumerate(array.fields, 1):
        yield from _stored(f"{name}:{position}", field)
    attributes: dict[str, Any] = {flag: 1 for flag in ("is_column", "nan_is_missing") if getattr(array, flag)}
    if array.labels_are_levels and array.labels:
        attributes["levels"] = json.dumps(array.labels)
    if array.fields:
        attributes["fields"] = len(array.fields)
    coordinates = {f"{name}_dim_{k}": np.arange(size) for k, size in enumerate(array.shape)}
    cells = np.zeros(array.shape, np.int8) if array.fields else cells_of(array)
    yield name, xr.DataArray(cells, coordinates, list(coordinates), attrs=attributes)


def _restored(name: str, stored: dict[str, xr.DataArray]) -> _core.Array:
    """Takes the variable out of `stored`."""
    variable = stored.pop(name)
    cells, attributes = variable.to_numpy(), variable.attrs
    if cells.dtype.kind in "OUT":
        cells = np.where(cells == "", np.array(None), cells)
    array = to_array(cells, json.loads(attributes.get("levels", "null")))
    array.is_column, array.nan_is_missing = "is_column" in attributes, "nan_is_missing" in attributes
    array.fields = [_restored(f"{name}:{k + 1}", stored) for k in range(attributes.get("fields", 0))]
    return array


def data_groups(arrays: Arrays, variates: Collection[str]) -> dict[str, xr.Dataset]:
    groups: dict[str, dict[str, xr.DataArray]] = {}
    for name, array in arrays.items():
        groups.setdefault(_DATA_GROUPS[name not in variates], {}).update(_stored(name, array))
    return {group: xr.Dataset(contents) for group, contents in groups.items()}


def data_of(fit: xr.DataTree) -> Arrays:
    stored = {
        str(name): variable
        for group in _DATA_GROUPS
        if group in fit.children
        for name, variable in fit.children[group].data_vars.items()
    }
    return {name: _restored(name, stored) for name in sorted(stored) if name in stored}


def fit_tree(draws: _core.Draws, others: dict[str, xr.Dataset]) -> xr.DataTree:
    settings = draws.settings()
    variables = draws.variables()
    own = "prior" if settings[0].get("prior_only") == "1" else "posterior"
    groups = {
        own: [each for each in variables if not each.name.endswith("__")],
        "sample_stats": [each for each in variables if each.name.endswith("__")],
    }
    datasets = {group: dataset(draws, members) for group, members in groups.items() if members}
    if draws.rows(True) > 0 and settings[0].get("method") == "sample":
        datasets |= {f"warmup_{group}": dataset(draws, groups[group], True) for group in datasets}
    root = xr.Dataset(attrs={"chain_settings": json.dumps(settings)})
    return xr.DataTree.from_dict({"/": root, **datasets, **others})


def _as_made(variable: xr.DataArray) -> xr.DataArray:
    """Elements are known by their positions, so only chains and draws may have been chosen or moved."""
    variable = variable.transpose(*_SAMPLE_DIMENSIONS, ...)
    axes = variable.dims[2:]
    labels = json.loads(variable.attrs.get("labels", "null")) or [[]] * len(axes)
    has_moved = len(labels) != len(axes) or any(each.ndim == 0 for each in variable.coords.values())
    for position, (axis, own) in enumerate(zip(axes, labels)):
        has_moved |= variable[axis].to_numpy().tolist() != (own or list(range(variable.sizes[axis])))
        has_moved |= "_dim_" in str(axis) and not str(axis).endswith(f"_dim_{position}")
    if has_moved:
        raise _core.Error(f"the elements of {variable.name} have been chosen, moved or renamed since the fit")
    return variable


def _columns_and_rows(groups: Iterable[xr.DataTree]) -> tuple[list[str], list[NDArray[np.float64]]]:
    columns: list[str] = []
    parts = []
    for group in groups:
        for name, variable in group.data_vars.items():
            cells = _as_made(variable).to_numpy()
            sizes = cells.shape[2:]
            own = variable.attrs.get("columns")
            columns += own.split(",") if own else _core.column_names(str(name), sizes)
            rows = cells.transpose([0, 1, *reversed(range(2, cells.ndim))]).reshape(*cells.shape[:2], -1)
            parts.append(np.ascontiguousarray(rows).view(np.float64) if np.iscomplexobj(rows) else rows)
    return columns, parts


def draws_of(fit: xr.DataTree) -> _core.Draws:
    if "chain_settings" not in fit.attrs or not {"posterior", "prior"} & set(fit.children):
        raise _core.Error("this is not a fit that mini_stanc made")
    names = [name for name in ("sample_stats", "posterior" if "posterior" in fit else "prior") if name in fit]
    draws = _core.Draws()
    draws.columns, parts = _columns_and_rows(fit.children[name] for name in names)
    settings = json.loads(fit.attrs["chain_settings"])
    for position, chain in enumerate(fit.children[names[-1]]["chain"].to_numpy()):
        rows = np.concatenate([part[position] for part in parts], axis=1, dtype=np.float64)
        draws.add_chain(rows, np.empty(0), settings[chain])
    return draws
