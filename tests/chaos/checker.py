"""Judges a run from its journals and dead letters alone. It knows nothing of Ferry's code."""

from journal import Event

ATTEMPTS = 3
NEVER = float("inf")


def keep_earliest(times, key, time):
    times[key] = min(time, times.get(key, time))


class Checker:
    def __init__(self, keys, ordering="none", broker_counts_attempts=False):
        self._keys = keys
        self._ordering = ordering
        self._broker_counts_attempts = broker_counts_attempts
        self.confirmed = {}  # number -> checksum
        self.highest = -1
        self.open = set()  # confirmed, and neither handled nor dead-lettered
        self.dead = set()
        self.last_attempts = 0
        self.republished = 0
        self.repeats = 0
        self._meant_to_fail = set()
        self._seen = {}  # number -> checksum
        self._damaged = set()
        self._wrongly_dead = set()
        self._first_run = {}
        self._handled = {}  # number -> when
        self._spent = {}  # number -> when its last attempt failed
        self._due = {}  # (number, attempt) -> the earliest that it may run
        self._retried = {}  # (number, attempt) -> when it first did

    @property
    def handled(self):
        return len(self._handled)

    def note(self, entry):
        """Takes the entries of all journals, in any order."""
        if entry.event == Event.UNCONFIRMED:
            self.republished += 1
        elif entry.event in (Event.HANDLED, Event.FAILED):
            self._note_run(entry)
        else:
            self._note_confirmed(entry)

    def note_letter(self, letter):
        number = int(letter.id)
        self.dead.add(number)
        self.open.discard(number)
        self._note_contents(number, letter.checksum)
        if letter.reason != "max-attempts":
            self._wrongly_dead.add(number)

    def findings(self):
        """The numbers of the messages that were wronged, for each way in which any was."""
        found = {
            "lost": self.open,
            "damaged": self._damaged | self._altered(),
            "wrongly dead-lettered": self._wrongly_dead | self._dead_too_soon(),
            "retried early": self._retried_early(),
            "out of order": self._out_of_order(),
        }
        return {kind: sorted(numbers) for kind, numbers in found.items() if numbers}

    def _note_confirmed(self, entry):
        number = entry.number
        self.confirmed[number] = entry.checksum
        self.highest = max(self.highest, number)
        if entry.event == Event.CONFIRMED_TO_FAIL:
            self._meant_to_fail.add(number)
        if number not in self._handled and number not in self.dead:
            self.open.add(number)

    def _note_run(self, entry):
        number = entry.number
        self._note_contents(number, entry.checksum)
        keep_earliest(self._first_run, number, entry.time)
        if entry.attempt > 1:
            keep_earliest(self._retried, (number, entry.attempt), entry.time)
        if entry.event == Event.HANDLED:
            self.repeats += number in self._handled
            keep_earliest(self._handled, number, entry.time)
            self.open.discard(number)
        elif entry.attempt >= ATTEMPTS:
            self.last_attempts += 1
            keep_earliest(self._spent, number, entry.time)
        else:
            keep_earliest(self._due, (number, entry.attempt + 1), entry.time + entry.delay)

    def _note_contents(self, number, checksum):
        if self._seen.setdefault(number, checksum) != checksum:
            self._damaged.add(number)

    def _altered(self):
        return {n for n, seen in self._seen.items() if self.confirmed.get(n, seen) != seen}

    def _dead_too_soon(self):
        meant_to_succeed = (self.dead & self.confirmed.keys()) - self._meant_to_fail
        return meant_to_succeed | (self.dead - self._spent.keys())

    def _retried_early(self):
        # Only a broker that counts deliveries has attempts that follow no failure.
        unplanned = 0 if self._broker_counts_attempts else NEVER
        return {
            number
            for (number, attempt), time in self._retried.items()
            if time < self._due.get((number, attempt), unplanned)
        }

    def _out_of_order(self):
        """Those that ran before the one ahead of them had begun, or with keys, had ended."""
        if self._ordering == "none":
            return set()
        passed = self._first_run if self._ordering == "partition" else self._spent | self._handled
        return {
            number
            for number, time in self._first_run.items()
            if (ahead := number - self._keys) in self.confirmed and time < passed.get(ahead, NEVER)
        }
