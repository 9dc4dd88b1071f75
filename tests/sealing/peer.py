"""The seal's byte format on Python's cryptography, sharing no code with Ferry.

peer.py open KID KEY QUEUE                        prints the cipher, the headers and the body
peer.py seal KID KEY QUEUE CIPHER COUNTER JSON    prints the sealed body

The body comes on standard input, and KEY is in hex.
"""

import base64
import json
import os
import struct
import sys

from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

SUITES = {1: ("aes-256-gcm", AESGCM), 2: ("chacha20-poly1305", ChaCha20Poly1305)}
HEAD = struct.Struct(">BB16sQ")

action, kid, master, queue, *rest = sys.argv[1:]
bound = f"wrpc-sealed v1\0broker-log\0{kid}\0{queue}".encode()


def cipher(suite, salt):
    name, make = SUITES[suite]
    info = f"wrpc broker-log v1\0{kid}\0{name}".encode()
    return make(HKDF(SHA256(), 32, salt, info).derive(bytes.fromhex(master)))


def nonce(counter):
    return struct.pack(">IQ", 0, counter)


def seal(body, name, counter, headers):
    suite = next(number for number in SUITES if SUITES[number][0] == name)
    salt = os.urandom(16)
    plaintext = struct.pack(">I", len(headers.encode())) + headers.encode() + body
    sealed = cipher(suite, salt).encrypt(nonce(int(counter)), plaintext, bound)
    return base64.b64encode(HEAD.pack(1, suite, salt, int(counter)) + sealed)


def unseal(text):
    frame = base64.b64decode(text, validate=True)
    version, suite, salt, counter = HEAD.unpack_from(frame)
    assert version == 1
    plaintext = cipher(suite, salt).decrypt(nonce(counter), frame[HEAD.size :], bound)
    end = 4 + int.from_bytes(plaintext[:4], "big")
    headers = json.loads(plaintext[4:end].decode())
    assert all(isinstance(value, str) for value in headers.values())
    return f"{SUITES[suite][0]} {json.dumps(headers, sort_keys=True)}\n".encode() + plaintext[end:]


given = sys.stdin.buffer.read()
sys.stdout.buffer.write(seal(given, *rest) if action == "seal" else unseal(given))
