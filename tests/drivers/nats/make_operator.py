"""Writes server.conf, user.creds and stranger.creds for a new operator, in the working folder."""

import base64
import binascii
import json
import time
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

OPERATOR, ACCOUNT, USER, SEED = 14 << 3, 0, 20 << 3, 18 << 3
UNLIMITED = {"subs": -1, "data": -1, "payload": -1}


def nkey(data):
    checksum = binascii.crc_hqx(data, 0).to_bytes(2, "little")
    return base64.b32encode(data + checksum).decode().rstrip("=")


def part(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Key:
    def __init__(self, role):
        self.private = Ed25519PrivateKey.generate()
        self.public = nkey(bytes([role]) + self.private.public_key().public_bytes_raw())
        prefix = bytes([SEED | role >> 5, (role & 31) << 3])
        self.seed = nkey(prefix + self.private.private_bytes_raw())

    def vouch_for(self, subject, kind, **rights):
        claims = {
            "iat": int(time.time()),
            "iss": self.public,
            "sub": subject.public,
            "nats": {"type": kind, "version": 2, **rights},
        }
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        text = ".".join(part(json.dumps(each).encode()) for each in (header, claims))
        return f"{text}.{part(self.private.sign(text.encode()))}"


def write_credentials(name, issuer):
    user = Key(USER)
    Path(name).write_text(f"""-----BEGIN NATS USER JWT-----
{issuer.vouch_for(user, "user", **UNLIMITED)}
------END NATS USER JWT------

-----BEGIN USER NKEY SEED-----
{user.seed}
------END USER NKEY SEED------
""")


operator, system, account = Key(OPERATOR), Key(ACCOUNT), Key(ACCOUNT)
limits = UNLIMITED | {"conn": -1, "disk_storage": -1, "streams": -1, "consumer": -1}
Path("server.conf").write_text(f"""
operator: "{operator.vouch_for(operator, "operator")}"
system_account: "{system.public}"
resolver: MEMORY
resolver_preload: {{
  {system.public}: "{operator.vouch_for(system, "account")}"
  {account.public}: "{operator.vouch_for(account, "account", limits=limits)}"
}}
""")
write_credentials("user.creds", account)
write_credentials("stranger.creds", Key(ACCOUNT))
