"""Runs one target, and prints its row of the table. `./dev chaos` runs them all."""

import argparse
import dataclasses
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import faults
from run import Run
from targets import TARGETS


def schedule(kinds, count, seed):
    """Every kind comes once before any comes again."""
    shuffle = random.Random(seed)
    planned = []
    while len(planned) < count:
        planned += shuffle.sample(kinds, len(kinds))
    return planned[:count]


def row(name, run, planned):
    checker = run.checker
    counts = (
        len(checker.confirmed),
        len(planned),
        checker.handled,
        len(checker.dead),
        checker.repeats,
        len(checker.open),
    )
    cells = (name, *(f"{count:,}" for count in counts), f"{run.slowest_recovery:.1f} s")
    return f"| {' | '.join(cells)} |"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("service", help="the chaos_service program")
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--messages", type=int, default=2000, help="at least so many")
    parser.add_argument("--faults", type=int, default=0, help="by default one of each kind")
    parser.add_argument("--only", help="kinds of fault, with commas between")
    parser.add_argument("--no-repeats", action="store_true", help="fail if any is handled twice")
    parser.add_argument("--acks-early", action="store_true", help="use one worker that does so")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    target = TARGETS[arguments.target]
    if arguments.acks_early:
        target = dataclasses.replace(target, workers=1)
    only = arguments.only and [getattr(faults, name) for name in arguments.only.split(",")]
    kinds = only or target.faults
    seed = f"{arguments.seed} {arguments.target}"
    planned = schedule(kinds, arguments.faults or len(kinds), seed)

    with tempfile.TemporaryDirectory(prefix="ferry-chaos-") as name:
        run = Run(target, arguments.service, Path(name), seed, arguments.acks_early)
        problems = run.perform(arguments.messages, planned)
        if arguments.no_repeats and run.checker.repeats:
            problems.append(f"{run.checker.repeats} handled again")
        print(row(arguments.target, run, planned))
        if problems:
            print(run.logs(), *problems, sep="\n", file=sys.stderr)
        if target.small_disk:
            subprocess.run(["umount", run.broker.folder], check=True)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
