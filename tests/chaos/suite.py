"""Shares messages and faults among the targets, runs each beside its broker, and prints a table."""

import argparse
import math
import os
import shlex
import subprocess
import sys
from pathlib import Path

from brokers import DEV, output_of
from targets import TARGETS

COLUMNS = ("Confirmed", "Faults", "Handled", "Dead letters", "Repeats", "Lost", "Slowest recovery")


def run_target(name, service, options):
    target = TARGETS[name]
    command = [sys.executable, "-B", Path(__file__).with_name("chaos.py"), service, name, *options]
    if target.small_disk:
        command = ["unshare", "--map-root-user", "--mount", *command]
    if not target.server:
        return subprocess.call(command)
    try:
        output_of(DEV, "brokers", "up", target.server)
        exports = shlex.split(output_of(DEV, "brokers", "env", target.server))[1::2]
        return subprocess.call(command, env=os.environ | dict(e.split("=", 1) for e in exports))
    finally:
        output_of(DEV, "brokers", "down", target.server)


def main():
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__)
    parser.add_argument("--service", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--messages", type=int, default=100_000, help="at least so many in all")
    parser.add_argument("--faults", type=int, help="in all; by default one of each kind on each")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no target is called {min(unknown)}; there are {', '.join(TARGETS)}")
    chosen = {name: TARGETS[name] for name in arguments.targets or TARGETS}
    shares = sum(target.share for target in chosen.values())
    kinds = sum(len(target.faults) for target in chosen.values())

    print(f"| Target | {' | '.join(COLUMNS)} |\n|---{'|--:' * len(COLUMNS)}|", flush=True)
    failed = []
    for name, target in chosen.items():
        messages = math.ceil(arguments.messages * target.share / shares)
        faults = math.ceil((arguments.faults or kinds) * len(target.faults) / kinds)
        options = [f"--seed={arguments.seed}", f"--messages={messages}", f"--faults={faults}"]
        if run_target(name, arguments.service, options) != 0:
            failed.append(name)
    return f"chaos: failed on {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
