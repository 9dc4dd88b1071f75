#!/usr/bin/env python3
"""Runs clang-tidy, leaving out sources whose inputs are unchanged since a clean run."""

import argparse
import functools
import hashlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LEFT_OUT = (ROOT / "build", ROOT / "tests/compile_fail")
TIDY = "clang-tidy-19"
JOBS = 2


@dataclass
class Source:
    path: Path
    command: str
    inputs: set[Path]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def write_database(build: Path, database: Path) -> dict[Path, str]:
    """Writes one compile command for each source of ours, and returns them."""
    entries = {
        Path(entry["file"]).resolve(): entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if not any(Path(entry["file"]).resolve().is_relative_to(folder) for folder in LEFT_OUT)
    }
    database.parent.mkdir(exist_ok=True)
    database.write_text(json.dumps(list(entries.values())))
    return {path: entry["command"] for path, entry in entries.items()}


def scan(database: Path, commands: dict[Path, str]) -> list[Source]:
    """Finds the files that each source reads: none if it cannot be preprocessed."""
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
        for unit in json.loads(found)["translation-units"]
        for command in unit["commands"]
    }
    return [Source(path, command, inputs.get(path, set())) for path, command in commands.items()]


def select(sources: list[Source], files: set[Path]) -> list[Source]:
    """The sources among the files and, for each header they miss, the lightest that has it."""
    selected = [source for source in sources if source.path in files]
    for header in sorted(files):
        users = [source for source in sources if header in source.inputs]
        if users and not any(header in source.inputs for source in selected):
            selected.append(min(users, key=lambda source: len(source.inputs)))
    return selected


@functools.cache
def resolved(file: str) -> Path:
    return Path(file).resolve()


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def fingerprint(source: Source) -> str:
    """Covers all that decides the verdict, but not where the checkout is."""
    lines = [output_of(TIDY, "--version"), output_of(TIDY, "--dump-config", source.path, "--")]
    lines += [source.command, *(f"{file} {digest(file)}" for file in source.inputs)]
    portable = sorted(line.replace(str(ROOT), "") for line in lines)
    return hashlib.sha256("\n".join(portable).encode()).hexdigest()


def is_clean(source: Source, database: Path, cache: Path) -> bool:
    stamp = cache / fingerprint(source)
    if stamp.exists():
        return True
    print(TIDY, source.path.relative_to(ROOT), flush=True)
    command = [TIDY, "--quiet", f"-p={database.parent}", str(source.path)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
    elif source.inputs:
        stamp.touch()
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("cache", type=Path, help="where clean runs are remembered")
    parser.add_argument("files", type=resolved, nargs="+", help="sources and headers")
    arguments = parser.parse_args()

    arguments.cache.mkdir(parents=True, exist_ok=True)
    database = arguments.build / "tidy/compile_commands.json"
    sources = scan(database, write_database(arguments.build, database))
    check = functools.partial(is_clean, database=database, cache=arguments.cache)
    with ThreadPoolExecutor(JOBS) as pool:
        verdicts = list(pool.map(check, select(sources, set(arguments.files))))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
