"""A program's log density, transforms and functions."""

import secrets
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._call import check_program
from ._trees import shaped
from ._values import Data, Path, load_arrays, to_array, to_arrays, to_python

type Reals = NDArray[np.float64]
type Block = Literal["parameters", "transformed parameters", "generated quantities"]


def _reals(point: ArrayLike) -> Reals:
    return np.ascontiguousarray(point, dtype=np.float64)


def _random(seed: int | None) -> _core.Random:
    return _core.Random(secrets.randbits(32) if seed is None else seed)


class Functions:
    """The functions of a program, as attributes. Those that draw share one stream, which `seed` starts."""

    def __init__(
        self, program: Path, *, seed: int | None = None, include_path: Path | Sequence[Path] | None = None
    ) -> None:
        self._program = check_program(program, include_path)
        self._seed = seed
        self._random = _random(seed)
        for name in {signature.name for signature in self._program.functions()}:
            setattr(self, name, self._function(name))

    def _function(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            result = self._program.call(name, [to_array(each) for each in arguments], self._random)
            return None if result is None else to_python(result)

        call.__name__ = name
        call.__doc__ = "\n".join(each.text for each in self._program.functions() if each.name == name)
        return call

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise AttributeError(f"the program has no function '{name}'")

    def __getstate__(self) -> tuple[str, int | None]:
        return self._program.text(), self._seed

    def __setstate__(self, state: tuple[str, int | None]) -> None:
        Functions.__init__(self, state[0], seed=state[1])


class Model:
    """A program with its data. A point is an array of `dimension` unconstrained coordinates.

    Threads may share a model. Transformed data draws from `seed`, as it does in a fit with that seed.
    """

    def __init__(
        self,
        program: Path,
        data: Data = None,
        *,
        seed: int | None = None,
        include_path: Path | Sequence[Path] | None = None,
    ) -> None:
        checked = check_program(program, include_path)
        print(checked.warnings(), end="", file=sys.stderr)
        arrays = load_arrays(data, checked.declared_data())
        self._load(checked, arrays, secrets.randbits(31) if seed is None else seed)

    def _load(self, program: _core.Program, arrays: Mapping[str, _core.Array], seed: int) -> None:
        self._program, self._arrays, self._seed = program, arrays, seed
        self._model = _core.Model.from_arrays(program, arrays, seed)
        self._random = _random(seed)
        self.dimension = self._model.dimension()
        self.functions = Functions(program.text(), seed=seed)

    def __getstate__(self) -> tuple[str, Mapping[str, _core.Array], int]:
        return self._program.text(), self._arrays, self._seed

    def __setstate__(self, state: tuple[str, Mapping[str, _core.Array], int]) -> None:
        self._load(check_program(state[0], None), *state[1:])

    @property
    def coordinate_names(self) -> list[str]:
        return self._model.coordinate_names()

    def log_density(self, point: ArrayLike, *, jacobian: bool = True) -> float:
        """With all its constants. Raises Rejection where the program rejects the point."""
        return self.log_density_gradient(point, jacobian=jacobian)[0]

    def log_density_gradient(self, point: ArrayLike, *, jacobian: bool = True) -> tuple[float, Reals]:
        gradient = np.empty(self.dimension)
        return self._model.log_density(_reals(point), gradient, jacobian), gradient

    def hessian(self, point: ArrayLike, *, jacobian: bool = True) -> Reals:
        """By central differences of the gradient."""
        matrix = np.empty((self.dimension, self.dimension))
        self._model.hessian(_reals(point), matrix, jacobian)
        return matrix

    def constrain(self, point: ArrayLike, through: Block = "parameters") -> dict[str, NDArray[Any]]:
        """The variables of the blocks up to that one. Each field of a tuple is one, such as "pair:1"."""
        last = _core.Block[through.upper().replace(" ", "_")]
        values = self._model.constrain(_reals(point), last, self._random)
        variables = _core.variables_of(self._model.names(last))
        return {variable.name: shaped(values[variable.columns], variable) for variable in variables}

    def unconstrain(self, parameters: Mapping[str, Any]) -> Reals:
        """The point that has these values. A tuple is given as a tuple."""
        return self._model.unconstrain(to_arrays(parameters))

    def initial_point(self) -> Reals:
        """A random point with a finite log density and gradient."""
        return self._model.initial_point(self._random)
