"""Reads what producers and workers write down. journal.hpp has the other half."""

import enum
import struct
import zlib
from typing import NamedTuple

LAYOUT = struct.Struct("=qqiiiI")


class Event(enum.IntEnum):
    CONFIRMED = 0
    CONFIRMED_TO_FAIL = 1
    UNCONFIRMED = 2
    HANDLED = 3
    FAILED = 4


class Entry(NamedTuple):
    time: int
    delay: int
    number: int
    event: int
    attempt: int
    checksum: int


class Letter(NamedTuple):
    """A dead letter, as a client other than Ferry reads it."""

    id: str
    type: str
    key: str
    tenant: str
    body: str
    reason: str

    @classmethod
    def of(cls, body, headers, **fields):
        named = {name: headers.get(f"x-ferry-{name}") for name in ("id", "type", "key")}
        return cls(
            **(named | fields),
            tenant=headers.get("tenant"),
            body=body,
            reason=headers.get("x-ferry-dead-letter-reason"),
        )

    @property
    def checksum(self):
        fields = (self.id, self.type, self.key, self.tenant, self.body)
        return zlib.crc32("\n".join(map(str, fields)).encode())


class Journal:
    def __init__(self, path):
        self.path = path
        self._offset = 0
        path.touch()

    def read(self):
        """The entries written since the last call."""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            data = file.read()
        self._offset += len(data)
        return [Entry._make(fields) for fields in LAYOUT.iter_unpack(data)]
