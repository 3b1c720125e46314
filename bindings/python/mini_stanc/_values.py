"""Between Python's values and Stan's."""

import copyreg
import numbers
import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import _core

type Path = str | os.PathLike[str]
type Data = Mapping[str, Any] | pd.DataFrame | Path | None
type Arrays = dict[str, _core.Array]


_ARRAY_PARTS = (
    "shape",
    "values",
    "number",
    "fields",
    "labels",
    "labels_are_levels",
    "nan_is_missing",
    "is_column",
)


def _array_from_parts(*parts: Any) -> _core.Array:
    array = _core.Array()
    for name, part in zip(_ARRAY_PARTS, parts, strict=True):
        setattr(array, name, part)
    return array


copyreg.pickle(
    _core.Array, lambda array: (_array_from_parts, tuple(getattr(array, name) for name in _ARRAY_PARTS))
)


def _holds_tuples(value: object) -> bool:
    return isinstance(value, tuple) or (isinstance(value, list) and bool(value) and _holds_tuples(value[0]))


def _field(value: Any, position: int) -> Any:
    return value[position] if isinstance(value, tuple) else [_field(each, position) for each in value]


def _tuple_array(value: Any) -> _core.Array:
    array = _core.Array()
    first = value
    while isinstance(first, list):
        array.shape = [*array.shape, len(first)]
        first = first[0]
    array.fields = [to_array(_field(value, position)) for position in range(len(first))]
    return array


def _coded(cells: NDArray[Any], levels: list[str] | None) -> tuple[NDArray[np.float64], list[str]]:
    """The numbers in cells of any type, or else their positions among the labels."""
    is_given = ~pd.isna(cells)
    given = cells[is_given].tolist()
    values = np.full(cells.shape, np.nan)
    if all(isinstance(cell, numbers.Real | np.bool_) for cell in given):
        values[is_given] = given
        return values, []
    if not all(isinstance(cell, str) for cell in given):
        raise TypeError("its elements must all be numbers, or all be text")
    labels = levels or sorted(set(given))
    positions = {label: position for position, label in enumerate(labels)}
    values[is_given] = [positions[cell] for cell in given]
    return values, labels


def to_array(value: Any, levels: list[str] | None = None) -> _core.Array:
    """A Python tuple is a Stan tuple. `levels` are the categories, if the user has put them in order."""
    if _holds_tuples(value):
        return _tuple_array(value)
    array = _core.Array()
    array.is_column = array.nan_is_missing = isinstance(value, pd.Series)
    if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        levels = list(value.dtype.categories)
    if np.ma.is_masked(value):
        value = np.where(value.mask, None, value.data)
    cells = np.asarray(value, dtype=object if isinstance(value, list) and _has_text(value) else None)
    array.shape = list(cells.shape)
    if cells.dtype.kind in "OUT":
        array.values, array.labels = _coded(cells.astype(object).ravel(), levels)
        array.labels_are_levels = levels is not None
        array.nan_is_missing = True
    elif cells.dtype.kind == "c":
        array.number = _core.Number.COMPLEX
        array.values = cells.astype(np.complex128).ravel().view(np.float64)
    elif cells.dtype.kind in "biuf":
        array.number = _core.Number.REAL if cells.dtype.kind == "f" else _core.Number.INT
        array.values = cells.astype(np.float64, copy=False).ravel()
    else:
        raise TypeError(f"Stan has no type for {cells.dtype}")
    return array


def _has_text(values: list[Any]) -> bool:
    """NumPy would turn the numbers and NaNs among text into text."""
    return bool(np.asarray(values).dtype.kind == "U")


def to_arrays(data: Mapping[str, Any] | pd.DataFrame, needed: Collection[str] | None = None) -> Arrays:
    """Leaves out what Stan cannot hold, unless it is needed."""
    arrays: Arrays = {}
    for key, value in data.items():
        name = str(key).strip()
        if name in arrays:
            raise _core.Error(f"the data have {name} twice")
        try:
            arrays[name] = to_array(value)
        except (TypeError, ValueError) as error:
            if needed is None or name in needed:
                raise _core.Error(f"cannot use {name}: {error}") from error
    return arrays


def load_arrays(data: Data, needed: Collection[str] | None = None) -> Arrays:
    if isinstance(data, str | os.PathLike):
        return _core.read_arrays([os.fspath(data)])
    return {} if data is None else to_arrays(data, needed)


def typed(values: NDArray[np.float64], number: _core.Number) -> NDArray[Any]:
    """Pairs along the last axis become complex. Ints stay reals if one is missing."""
    if number == _core.Number.COMPLEX:
        return values.view(np.complex128)
    return values.astype(np.int64) if number == _core.Number.INT and np.isfinite(values).all() else values


def cells_of(array: _core.Array) -> NDArray[Any]:
    """Of an array without fields. A missing label is empty."""
    values = array.values
    if array.labels:
        positions = np.nan_to_num(values, nan=-1).astype(np.int64)
        return np.array([*array.labels, ""])[positions].reshape(array.shape)
    return typed(values, array.number).reshape(array.shape)


def to_python(array: _core.Array, index: tuple[int, ...] = ()) -> Any:
    """Of the part at that index."""
    if not array.fields:
        cells = cells_of(array)[index]
        return cells.item() if np.ndim(cells) == 0 else cells
    if len(index) < len(array.shape):
        return [to_python(array, (*index, k)) for k in range(array.shape[len(index)])]
    return tuple(to_python(field, index) for field in array.fields)
