"""What AWS asks of a request and moto does not: a valid signature, and the documented limits."""

import base64
import re

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

# Any other key passes unchecked, as it does with moto alone.
KNOWN_KEYS = {
    "testing": Credentials("testing", "testing"),
    "temporary": Credentials("temporary", "secret/with+signs", "token/with+signs=="),
}

MAX_BYTES = 1024 * 1024
TEXT = re.compile("[\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]+")
ATTRIBUTE_NAME = re.compile(r"(?!(?i:aws|amazon)\.)[\w-]+(\.[\w-]+)*", re.ASCII)
ATTRIBUTE_TYPE = re.compile(r"(String|Number|Binary)(\..+)?")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
FIFO_ID = re.compile(r"[!-~]{1,128}")
ENTRY_ID = re.compile(r"[\w-]{1,80}", re.ASCII)
AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(?P<key>[^/]+)/\d{8}/(?P<region>[^/]+)/sqs/aws4_request, ?"
    r"SignedHeaders=(?P<signed>[^,]+), ?Signature=(?P<signature>\w+)"
)


class Refusal(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


def require(condition, message, code="InvalidParameterValue"):
    if not condition:
        raise Refusal(code, message)


def check_signature(path, headers, body):
    """Signs the request again with botocore, and returns the region that it names."""
    given = AUTHORIZATION.fullmatch(headers.get("Authorization", ""))
    require(given, "The request is not signed for SQS.", "IncompleteSignature")
    credentials = KNOWN_KEYS.get(given["key"])
    if credentials is None:
        return given["region"]

    token = headers.get("X-Amz-Security-Token")
    require(token == credentials.token, "The security token is invalid.", "InvalidClientTokenId")
    signed = {name: ",".join(headers.get_all(name, [])) for name in given["signed"].split(";")}
    needed = {"host"} | {name.lower() for name in headers if name.lower().startswith("x-amz-")}
    require(needed <= signed.keys(), "A header is left unsigned.", "IncompleteSignature")

    request = AWSRequest("POST", f"http://{headers['Host']}{path}", signed, body)
    request.context["timestamp"] = headers["X-Amz-Date"]
    signer = SigV4Auth(credentials, "sqs", given["region"])
    text = signer.string_to_sign(request, signer.canonical_request(request))
    matches = signer.signature(text, request) == given["signature"]
    require(matches, "The signature is not the one calculated.", "SignatureDoesNotMatch")
    return given["region"]


def check_limits(action, request):
    entries = [request]
    if action.endswith("Batch"):
        entries = request.get("Entries", [])
        ids = [entry["Id"] for entry in entries]
        require(entries, "The batch has no entry.", "EmptyBatchRequest")
        require(len(entries) <= 10, "The batch has over 10.", "TooManyEntriesInBatchRequest")
        require(all(map(ENTRY_ID.fullmatch, ids)), "An id is invalid.", "InvalidBatchEntryId")
        require(len(set(ids)) == len(ids), "An id is repeated.", "BatchEntryIdsNotDistinct")

    for entry in entries:
        check_range(entry, "DelaySeconds", 0, 900)
        check_range(entry, "MaxNumberOfMessages", 1, 10)
        check_range(entry, "VisibilityTimeout", 0, 43200)
        check_range(entry, "WaitTimeSeconds", 0, 20)

    if action.startswith("SendMessage"):
        fifo = request["QueueUrl"].endswith(".fifo")
        size = sum(checked_size(entry, fifo) for entry in entries)
        require(size <= MAX_BYTES, "The request is over 1 MiB.", "BatchRequestTooLong")


def check_range(entry, name, least, most):
    require(least <= entry.get(name, least) <= most, f"{name} must be from {least} to {most}.")


def checked_size(message, fifo):
    body = message.get("MessageBody", "")
    require(TEXT.fullmatch(body), "The body is empty or not text.", "InvalidMessageContents")
    if fifo:
        require("MessageGroupId" in message, "MessageGroupId is missing.", "MissingParameter")
        require(not message.get("DelaySeconds"), "A FIFO queue takes no DelaySeconds.")
    else:
        require("MessageDeduplicationId" not in message, "Only FIFO queues deduplicate.")
    for name in ("MessageGroupId", "MessageDeduplicationId"):
        require(name not in message or FIFO_ID.fullmatch(message[name]), f"{name} is invalid.")

    attributes = message.get("MessageAttributes", {})
    require(len(attributes) <= 10, "The message has more than 10 attributes.")
    return len(body.encode()) + sum(checked_attribute_size(*item) for item in attributes.items())


def checked_attribute_size(name, attribute):
    kind = attribute["DataType"]
    require(len(name) <= 256 and ATTRIBUTE_NAME.fullmatch(name), "An attribute's name is invalid.")
    require(len(kind) <= 256 and ATTRIBUTE_TYPE.fullmatch(kind), "An attribute's type is invalid.")
    if kind.startswith("Binary"):
        value = base64.b64decode(attribute.get("BinaryValue", ""))
        require(value, "An attribute is empty.")
    else:
        text = attribute.get("StringValue", "")
        form = NUMBER if kind.startswith("Number") else TEXT
        require(form.fullmatch(text), "An attribute is empty, or is not of its type.")
        value = text.encode()
    return len(name) + len(kind.encode()) + len(value)
