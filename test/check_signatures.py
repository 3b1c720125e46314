#!/usr/bin/env python3
"""Checks mini-stanc against a list of signatures, one a line, as `stanc --dump-stan-math-signatures` prints them.

`mini-stanc functions` must print exactly the listed signatures, and a call of each must type-check and evaluate.
The list leaves out the variadic ones.
"""

import argparse
import itertools
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Containers have one element, which makes simplexes and covariance matrices easy to come by.
Elements = tuple[float, ...]
Recipe = tuple[Elements, ...]

INT_CHOICES: list[Elements] = [(1,), (2,), (0,), (3,)]
REAL_CHOICES: list[Elements] = [(0.5,), (1,), (2,), (0,), (-0.25,), (100,)]
MAX_DEPARTURES = 2
# Arguments of the functions that need longer containers.
FIXED_RECIPES: dict[str, Recipe] = {
    "csr_matrix_times_vector": ((1,), (1,), (0.5,), (1,), (1, 2), (0.5,)),
    "csr_to_dense_matrix": ((1,), (1,), (0.5,), (1,), (1, 2)),
    "hypergeometric_3F2": ((1, 1, 1), (2, 2), (0.5,)),
}
CONDITIONAL = re.compile(r"_(lpdf|lpmf|cdf|lcdf|lccdf)$")


@dataclass(frozen=True)
class Signature:
    text: str
    name: str
    arguments: tuple[str, ...]
    result: str


def parse(text: str) -> Signature:
    """Reads `name(arguments) => result`; the name is empty in the type of a function argument."""
    head, result = text.rsplit(") => ", 1)
    name, inside = head.split("(", 1)
    arguments: list[str] = []
    for piece in inside.split(", ") if inside else []:
        if arguments and arguments[-1].count("(") > arguments[-1].count(")"):
            arguments[-1] += ", " + piece
        else:
            arguments.append(piece)
    return Signature(text, name, tuple(arguments), result)


def is_function(type_name: str) -> bool:
    return "=>" in type_name


def is_int(type_name: str) -> bool:
    return type_name.endswith("int")


def literal(type_name: str, elements: Elements) -> str:
    """A value of the type whose last dimension holds the elements."""
    *array, kind = type_name.split(" ")
    rank = array[0].count(",") + 1 if array else 0
    pattern = "{:.0f}" if kind == "int" else "({:f} + 0i)" if kind.startswith("complex") else "{:f}"
    text = ", ".join(map(pattern.format, elements))
    brackets = {"vector": "[{}]'", "row_vector": "[{}]", "matrix": "[[{}]]"}
    return "{" * rank + brackets.get(kind.removeprefix("complex_"), "{}").format(text) + "}" * rank


def callback(type_name: str) -> str:
    """A function of the type, which returns its first argument that has the result's type."""
    signature = parse(type_name)
    parameters = ", ".join(f"{argument} x{k}" for k, argument in enumerate(signature.arguments))
    return f"{signature.result} callback({parameters}) {{ return x{signature.arguments.index(signature.result)}; }}"


def program(signatures: list[Signature], recipe: Recipe) -> str:
    """Passes each call's result to a function that takes the result's type."""
    name = signatures[0].name
    results = sorted({signature.result for signature in signatures})
    functions = [f"void take{k}({result} x) {{ print(x); }}" for k, result in enumerate(results)]
    functions += {callback(argument) for argument in signatures[0].arguments if is_function(argument)}
    calls = []
    for signature in signatures:
        values = [
            "callback" if is_function(argument) else literal(argument, elements)
            for argument, elements in zip(signature.arguments, recipe)
        ]
        arguments = (
            f"{values[0]} | {', '.join(values[1:])}" if CONDITIONAL.search(name) else ", ".join(values)
        )
        calls.append(f"take{results.index(signature.result)}({name}({arguments}));")
    block = "transformed parameters" if name.endswith("_jacobian") else "generated quantities"
    return "\n".join(
        ["functions {", *functions, "}", "parameters { real unused; }", block + " {", *calls, "}"]
    )


def recipes(signature: Signature) -> Iterator[Recipe]:
    """The first choice for every argument, then more and more departures from it."""
    if signature.name in FIXED_RECIPES:
        yield FIXED_RECIPES[signature.name]
        return
    choices = [INT_CHOICES if is_int(argument) else REAL_CHOICES for argument in signature.arguments]
    for count in range(MAX_DEPARTURES + 1):
        for positions in itertools.combinations(range(len(choices)), count):
            yield from itertools.product(*(c[1:] if k in positions else c[:1] for k, c in enumerate(choices)))


class Runner:
    def __init__(self, executable: Path, folder: Path) -> None:
        self.executable = executable
        self.model = folder / "model.stan"
        self.points = folder / "points.json"
        self.points.write_text("[[0]]")

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.executable, *arguments], capture_output=True, text=True, timeout=60, check=False
        )

    def error(self, signatures: list[Signature], recipe: Recipe) -> str | None:
        self.model.write_text(program(signatures, recipe))
        done = self.run("log-prob", self.model, "--points", self.points)
        if done.returncode != 0:
            return f"exit code {done.returncode}: {done.stderr.strip()[-400:]}"
        message: str | None = json.loads(done.stdout)["points"][0].get("error")
        return message

    def failures(self, signatures: list[Signature]) -> Iterator[str]:
        """Finds arguments for the first signature and tries them on all; on failure, halves the list."""
        first = signatures[0]
        recipe = next((r for r in recipes(first) if self.error([first], r) is None), None)
        if recipe is None:
            yield f"does not evaluate: {first.text}\n  {self.error([first], next(recipes(first)))}"
        elif len(signatures) > 1 and self.error(signatures, recipe) is not None:
            half = len(signatures) // 2
            yield from self.failures(signatures[:half])
            yield from self.failures(signatures[half:])


def problems(runner: Runner, listed: set[str]) -> Iterator[str]:
    printed = {line for line in runner.run("functions").stdout.splitlines() if "..." not in line}
    yield from (f"missing: {text}" for text in sorted(listed - printed))
    yield from (f"extra: {text}" for text in sorted(printed - listed))
    groups: dict[tuple[str, tuple[bool, ...]], list[Signature]] = {}
    for signature in map(parse, sorted(listed & printed)):
        groups.setdefault((signature.name, tuple(map(is_int, signature.arguments))), []).append(signature)
    for group in groups.values():
        yield from runner.failures(group)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("signatures", type=Path)
    parser.add_argument("executable", type=Path)
    options = parser.parse_args()
    listed = set(options.signatures.read_text().splitlines())
    count = 0
    with tempfile.TemporaryDirectory() as folder:
        for count, problem in enumerate(
            problems(Runner(options.executable.resolve(), Path(folder)), listed), 1
        ):
            print(problem, flush=True)
    print(f"{len(listed)} signatures, {count} problems")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())
