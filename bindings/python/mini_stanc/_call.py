"""One run of a command: its arguments, its messages and its progress."""

import json
import os
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from . import _core, _trees
from ._values import Arrays, Data, Path, to_arrays

type Fit = xr.DataTree | Path

_POLL_MILLISECONDS = 100
_SECONDS_WITHOUT_BAR = 0.5
_TEXT_NAME = "model.stan"


class FitWarning(UserWarning):
    """A reason to distrust a result, with advice."""


def warn(message: str) -> None:
    warnings.warn(message, FitWarning, skip_file_prefixes=(os.path.dirname(__file__),))


def _is_text(program: Path) -> bool:
    return isinstance(program, str) and "{" in program and not program.endswith(".stan")


def _each(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def check_program(program: Path, include_path: Path | Sequence[Path] | None) -> _core.Program:
    folders = [os.fspath(folder) for folder in _each(include_path)]
    if _is_text(program):
        return _core.Program.from_text(str(program), _TEXT_NAME, folders)
    return _core.Program.from_file(os.fspath(program), folders)


def _operand(path: Path) -> str:
    """It must not look like an option, or like the name of something in memory."""
    return os.path.join(os.curdir, path)


class Call:
    def __init__(self, command: str, options: Mapping[str, Any]) -> None:
        """Options that hold data or a fit go to the command in memory, as do the operands."""
        self._request = _core.Request()
        self._arguments = [command]
        self._options = options
        self.program: _core.Program | None = None
        self.arrays: Arrays = {}

    def with_program(self, program: Path, data: Data) -> Self:
        self.program = check_program(program, self._options.get("include_path"))
        self._arguments.append(self._hold_program(program))
        if isinstance(data, str | os.PathLike):
            self._arguments.append(f"--data={_operand(data)}")
        elif data is not None:
            self.arrays = to_arrays(data, self.program.declared_data())
            self._request.add_data("data", self.arrays)
            self._arguments.append("--data=data")
        return self

    def with_fit(self, fit: Fit, name: str = "fit") -> Self:
        self._arguments.append(self._hold(name, fit) if isinstance(fit, xr.DataTree) else _operand(fit))
        return self

    def _hold_program(self, program: Path) -> str:
        if not _is_text(program):
            return _operand(program)
        self._request.add_program(_TEXT_NAME, str(program))
        return _TEXT_NAME

    def _hold(self, name: str, value: Any) -> str:
        if isinstance(value, xr.DataTree):
            first_chain = json.loads(value.attrs.get("chain_settings", "[{}]"))[0]
            data = _trees.data_of(value) if first_chain.get("data_path_1") == "data" else None
            self._request.take_fit(name, _trees.draws_of(value), data)
            return name
        if isinstance(value, Mapping | pd.DataFrame):
            self._request.add_data(name, to_arrays(value, ()))
            return name
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return _operand(value) if isinstance(value, os.PathLike) else str(value)

    def _add_option(self, name: str, value: Any) -> None:
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool | np.bool_):
            self._arguments += [flag] if value else []
            return
        values = _each(value)
        for position, each in enumerate(values, 1):
            held = f"{name}[{position}]" if len(values) > 1 else f"the given {name}"
            self._arguments.append(
                f"{flag}={self._hold_program(each) if name == 'model' else self._hold(held, each)}"
            )

    def run(self) -> _core.Result:
        for name, value in self._options.items():
            if name != "quiet":
                self._add_option(name, value)
        self._request.arguments = self._arguments
        job = _core.Job(self._request)
        began, bar, problems = time.monotonic(), "", []
        try:
            has_ended = False
            while not has_ended:
                has_ended = job.wait(_POLL_MILLISECONDS)
                for tone, text in job.take_messages():
                    if tone == _core.Tone.WARNING:
                        problems.append(text)
                    elif tone == _core.Tone.TEXT or not self._options.get("quiet"):
                        bar = _redraw(bar, "")
                        print(text.removesuffix("\n"), file=sys.stderr)
                if time.monotonic() - began > _SECONDS_WITHOUT_BAR and not self._options.get("quiet"):
                    bar = _redraw(bar, job.progress())
        finally:
            job.stop()
            _redraw(bar, "")
        for problem in problems:
            warn(problem)
        return job.take_result()


def _redraw(old: str, new: str) -> str:
    if new != old:
        print(f"\r{new:{len(old)}}", end="" if new else "\r", file=sys.stderr, flush=True)
    return new
