import unittest

from checker import Checker
from journal import Entry, Event, Letter

KEYS = 10
LETTER = Letter("1", "fails-always", "key-1", "tenant-1", "body", "max-attempts")


def entry(event, number=1, time=0, attempt=1, checksum=LETTER.checksum):
    return Entry(time, 100, number, event, attempt, checksum)


def failures(*times, number=1):
    return [entry(Event.FAILED, number, time, n + 1) for n, time in enumerate(times)]


CONFIRMED = entry(Event.CONFIRMED)
SPENT = [entry(Event.CONFIRMED_TO_FAIL), *failures(0, 100, 200)]


class CheckerTest(unittest.TestCase):
    def assert_finds(self, expected, entries, letters=(), **options):
        for arrival in (entries, entries[::-1]):
            checker = Checker(KEYS, **options)
            for each in arrival:
                checker.note(each)
            for letter in letters:
                checker.note_letter(letter)
            self.assertEqual(checker.findings(), expected)

    def test_a_confirmed_message_must_be_handled_or_dead_lettered(self):
        self.assert_finds({}, [CONFIRMED, entry(Event.HANDLED), entry(Event.HANDLED)])
        self.assert_finds({}, SPENT, [LETTER])
        self.assert_finds({}, [entry(Event.UNCONFIRMED)])
        self.assert_finds({"lost": [1]}, [CONFIRMED])
        self.assert_finds({"lost": [1]}, SPENT)

    def test_every_run_and_dead_letter_must_be_intact(self):
        altered = entry(Event.HANDLED, checksum=7)
        self.assert_finds({"damaged": [1]}, [CONFIRMED, altered])
        self.assert_finds({"damaged": [1]}, [CONFIRMED, entry(Event.HANDLED), altered])
        for field in ("type", "key", "tenant", "body"):
            self.assert_finds({"damaged": [1]}, SPENT, [LETTER._replace(**{field: "other"})])

    def test_only_a_message_that_used_its_attempts_may_be_dead_lettered(self):
        wrong = {"wrongly dead-lettered": [1]}
        self.assert_finds(wrong, SPENT[:-1], [LETTER])
        self.assert_finds(wrong, [CONFIRMED, *SPENT[1:]], [LETTER])
        self.assert_finds(wrong, SPENT, [LETTER._replace(reason="crash-loop")])

    def test_a_retry_must_wait_its_delay(self):
        def retried_at(time):
            return entry(Event.HANDLED, time=time, attempt=2)

        early = {"retried early": [1]}
        self.assert_finds({}, [*failures(0), retried_at(100)])
        self.assert_finds(early, [*failures(0), retried_at(99)])
        self.assert_finds(early, [*failures(0), retried_at(99)], broker_counts_attempts=True)
        self.assert_finds(early, [retried_at(100)])
        self.assert_finds({}, [retried_at(100)], broker_counts_attempts=True)

    def test_a_key_waits_for_retries_and_a_partition_does_not(self):
        def next_at(time):
            retry = entry(Event.HANDLED, time=110, attempt=2)
            return [CONFIRMED, *failures(10), retry, entry(Event.HANDLED, 1 + KEYS, time)]

        overtook = {"out of order": [1 + KEYS]}
        self.assert_finds({}, next_at(5))
        self.assert_finds(overtook, next_at(5), ordering="partition")
        self.assert_finds({}, next_at(50), ordering="partition")
        self.assert_finds(overtook, next_at(50), ordering="key")
        self.assert_finds({}, next_at(120), ordering="key")


if __name__ == "__main__":
    unittest.main()
