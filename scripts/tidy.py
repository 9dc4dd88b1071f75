#!/usr/bin/env python3
"""Runs clang-tidy on each target's sources as one unit, unless that unit was found clean before."""

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-19"
JOBS = 2


@dataclass
class Unit:
    """Sources joined in one file, since some checks pass over whatever is only included."""

    path: Path
    sources: list[Path]
    arguments: list[str]
    inputs: set[Path] = field(default_factory=set)

    def origin_of(self, line: int) -> str:
        for source in self.sources:
            length = source.read_text().count("\n")
            if line <= length:
                break
            line -= length
        return f"{source.relative_to(ROOT)}:{line}"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def unit_for(entry: dict[str, str], build: Path) -> Unit:
    compiled = Path(entry["file"])
    included = re.findall(r'#include "(.*)"', compiled.read_text())
    is_unity = compiled.parent.name == "Unity"
    sources = [resolved(file) for file in (included if is_unity else [entry["file"]])]
    sources = [source for source in sources if not source.is_relative_to(build)]
    target = re.findall(r"CMakeFiles/([^/]+)\.dir/", entry["command"])[0]
    path = build / "tidy" / f"{target if is_unity else target + '-' + compiled.stem}.cpp"
    arguments = [
        str(path) if word == entry["file"] else word for word in shlex.split(entry["command"])
    ]
    arguments += sorted({f"-iquote{source.parent}" for source in sources})
    return Unit(path, sources, [*arguments, "-Wno-unknown-warning-option"])


def write_units(build: Path, database: Path) -> list[Unit]:
    entries = json.loads((build / "compile_commands.json").read_text())
    units = [unit for entry in entries if (unit := unit_for(entry, build)).sources]
    database.parent.mkdir(exist_ok=True)
    for unit in units:
        unit.path.write_text("".join(source.read_text() for source in unit.sources))
    commands = [
        {"directory": str(build), "file": str(unit.path), "arguments": unit.arguments}
        for unit in units
    ]
    database.write_text(json.dumps(commands))
    return units


def find_inputs(units: list[Unit], database: Path) -> None:
    """A unit that cannot be preprocessed gets none."""
    found = output_of(
        "clang-scan-deps-19",
        "-j",
        str(JOBS),
        "-format=experimental-full",
        "-compilation-database",
        database,
    )
    inputs = {
        resolved(command["input-file"]): {resolved(file) for file in command["file-deps"]}
        for scanned in json.loads(found)["translation-units"]
        for command in scanned["commands"]
    }
    for unit in units:
        unit.inputs = inputs.get(unit.path, set())


def select(units: list[Unit], files: set[Path]) -> list[Unit]:
    """The units of the sources and, for each header that those miss, the lightest that has it."""
    selected = [unit for unit in units if files.intersection(unit.sources)]
    for header in sorted(files):
        users = [unit for unit in units if header in unit.inputs]
        if users and not any(header in unit.inputs for unit in selected):
            selected.append(min(users, key=lambda unit: len(unit.inputs)))
    return selected


@functools.cache
def resolved(file: str) -> Path:
    return Path(file).resolve()


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def fingerprint(unit: Unit) -> str:
    """Covers all that decides the verdict, but not where the checkout is."""
    lines = [output_of(TIDY, "--version"), output_of(TIDY, "--dump-config", unit.path, "--")]
    lines += [shlex.join(unit.arguments), *(f"{file} {digest(file)}" for file in unit.inputs)]
    portable = sorted(line.replace(str(ROOT), "") for line in lines)
    return hashlib.sha256("\n".join(portable).encode()).hexdigest()


def is_clean(unit: Unit, database: Path, cache: Path) -> bool:
    stamp = cache / fingerprint(unit)
    if stamp.exists():
        return True
    print(TIDY, unit.path.stem, flush=True)
    command = [TIDY, "--quiet", f"-p={database.parent}", str(unit.path)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        place = re.compile(re.escape(str(unit.path)) + r":(\d+)")
        report = result.stdout + result.stderr
        print(place.sub(lambda match: unit.origin_of(int(match[1])), report), flush=True)
    elif unit.inputs:
        stamp.touch()
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=resolved, help="a configured build folder")
    parser.add_argument("cache", type=Path, help="where clean runs are remembered")
    parser.add_argument("files", type=resolved, nargs="+", help="sources and headers")
    arguments = parser.parse_args()

    arguments.cache.mkdir(parents=True, exist_ok=True)
    database = arguments.build / "tidy/compile_commands.json"
    units = write_units(arguments.build, database)
    find_inputs(units, database)
    check = functools.partial(is_clean, database=database, cache=arguments.cache)
    with ThreadPoolExecutor(JOBS) as pool:
        verdicts = list(pool.map(check, select(units, set(arguments.files))))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
