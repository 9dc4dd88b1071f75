"""One run: producers and workers on one queue, under a seeded schedule of faults."""

import contextlib
import random
import struct
import subprocess
import sys
import time
import uuid

from brokers import output_of
from checker import Checker
from crew import Failure, Member

PRODUCERS = 2


class Run:
    def __init__(self, target, service, folder, seed, acks_early=False):
        self.random = random.Random(seed)
        self.checker = Checker(target.keys, target.ordering, broker_counts_attempts=target.fifo)
        self.slowest_recovery = 0
        self._target = target
        self._service = service
        # Seconds in which nothing moves before the run is given up. A loss shows only then.
        self._patience = 10 if acks_early else 120
        self._allowance = folder / "allowance"
        self._allowance.touch()
        self._allowed = 0

        queue = f"chaos-{uuid.uuid4().hex[:12]}" + (".fifo" if target.fifo else "")
        (folder / "disk").mkdir()
        if target.small_disk:
            subprocess.run(["mount", "-ttmpfs", "-osize=256m", "none", folder / "disk"], check=True)
        self.broker = target.broker(target.server or folder / "disk", queue)

        def member(role, index, *settings):
            command = (service, role, self.broker.url, queue, target.ordering)
            return Member(folder, f"{role}-{index}", command, settings)

        # Acking early would drop every failure, and make the loss too easy to find.
        failures = int(not acks_early)
        self.producers = [
            member("produce", n, self._allowance, n, PRODUCERS, target.keys, failures)
            for n in range(PRODUCERS)
        ]
        self.workers = [
            member("work", n, target.prefetch, int(acks_early)) for n in range(target.workers)
        ]
        self._crew = self.producers + self.workers

    def perform(self, messages, schedule):
        """Returns what went wrong, a line for each kind."""
        problems = []
        try:
            self._suffer(messages, schedule)
            self.settle()
            self.wait_until(
                lambda: int(self.ask("count")) <= self.broker.phantoms(),
                "the broker to have no more",
            )
            for worker in self.workers:
                worker.drain()
            self._read_journals()
            self.broker.clean_up()
        except Failure as failure:
            problems.append(str(failure))
        finally:
            for member in self._crew:
                member.kill()
        for kind, numbers in self.checker.findings().items():
            problems.append(f"{len(numbers)} {kind}: {' '.join(map(str, numbers[:20]))}")
        return problems + self.broker.complaints()

    def logs(self):
        return "\n\n".join(member.end_of_log() for member in self._crew)

    def ask(self, role):
        broker = self.broker
        return output_of(
            self._service, role, broker.direct_url, broker.queue, self._target.ordering
        )

    def wait_until(self, condition, what, progress=lambda: None):
        """Gives up once `progress` has been the same for too long."""
        mark, since = progress(), time.monotonic()
        while True:
            self._read_journals()
            if condition():
                return
            if progress() != mark:
                mark, since = progress(), time.monotonic()
            if time.monotonic() - since > self._patience:
                raise Failure(f"waited {self._patience} s in vain for {what}")
            time.sleep(0.02)

    def carry_on(self, seconds):
        end = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() > end, "time to pass")

    def await_progress(self, when):
        """Every process must get to a message that has not been sent yet."""
        self._read_journals()
        keys = self._target.keys
        goals = {producer: producer.highest + keys for producer in self.producers}
        goals |= dict.fromkeys(self.workers, self.checker.highest + keys)

        def way_to_go():
            return max(goal - member.highest for member, goal in goals.items())

        self.wait_until(lambda: way_to_go() < 0, f"all to make progress {when}", way_to_go)

    def settle(self):
        """Stops the producers, and waits until each confirmed message is accounted for."""
        for producer in self.producers:
            producer.drain()
        next_look = 0

        def is_settled():
            nonlocal next_look
            if time.monotonic() > next_look:
                for letter in self.broker.dead_letters():
                    self.checker.note_letter(letter)
                next_look = time.monotonic() + 1
            return not self.checker.open

        self.wait_until(is_settled, "the last messages", lambda: len(self.checker.open))

    @contextlib.contextmanager
    def at_full_speed(self):
        allowed = self._allowed
        self._allow(2**31 - 1)
        yield
        self._allow(allowed)

    def _suffer(self, messages, schedule):
        self._allow(0)
        self.ask("declare")
        for member in self._crew:
            member.start()
        self.await_progress("at the start")
        for index, fault in enumerate(schedule):
            # Each fault strikes somewhere in its own part of the messages.
            part = messages / len(schedule)
            self._allow(int(part * (index + 1)))
            self._await_confirmed(part * (index + self.random.random()))
            self.carry_on(seconds=self.random.uniform(0, 0.1))
            print(f"{fault.__name__} at message {self.checker.highest}", file=sys.stderr)
            fault(self)
            ended = time.monotonic()
            self.await_progress(f"after {fault.__name__}")
            self.slowest_recovery = max(self.slowest_recovery, time.monotonic() - ended)
        self._await_confirmed(messages)

    def _await_confirmed(self, count):
        confirmed = self.checker.confirmed
        self.wait_until(lambda: len(confirmed) >= count, "confirmations", lambda: len(confirmed))

    def _allow(self, number):
        self._allowed = number
        with self._allowance.open("r+b") as file:
            file.write(struct.pack("=i", number))

    def _read_journals(self):
        for member in self._crew:
            for entry in member.read():
                self.checker.note(entry)
