"""The experiment as text for a link.

An experiment on an upload can hold cell values: levels, missing-value codes, the positive class, thresholds
and reasons. So its link is sealed with a key that only the table itself gives.
"""

import base64
import hashlib
import json
import zlib

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from pydantic import Field

from upslope.data.reading.options import ReadOptions
from upslope.data.table import Table
from upslope.errors import InputError
from upslope.experiment.file import MAX_BYTES, damaged, document, experiment_in, read_document
from upslope.experiment.opening import different_table, reread_upload
from upslope.experiment.settings import Experiment, Settings

MAX_LENGTH = 30_000  # Servers and proxies refuse much longer addresses.


class Sealed(Settings):
    """What a link shows of an experiment on an upload: which file to ask for, and how to read it."""

    name: str = Field(min_length=1, max_length=255)
    options: ReadOptions | None
    fingerprint: str
    content: str

    def fits(self, table: Table) -> bool:
        return self.fingerprint == _fingerprint(table.digest)

    def open(self, table: Table) -> Experiment:
        if not self.fits(table):
            raise InputError(different_table(self.name))
        try:
            packed = _cipher(table.digest).decrypt(_from_text(self.content), None)
        except InvalidTag:
            raise damaged("link") from None
        return experiment_in(_unpacked(packed), "link")


def read_linked(sealed: Sealed, data: bytes) -> Table:
    """The link's table, from a file that must hold it."""
    return reread_upload(data, sealed.name, sealed.options, sealed.fits)


def to_link(experiment: Experiment) -> str:
    """The value of the address's `e` parameter."""
    packed, source = _packed(experiment=experiment.model_dump(mode="json")), experiment.source
    if source.kind != "upload":
        return _to_text(packed)
    sealed = Sealed(
        name=source.name,
        options=source.options,
        fingerprint=_fingerprint(source.digest),
        content=_to_text(_cipher(source.digest).encrypt(packed, None)),
    )
    return _to_text(_packed(sealed=sealed.model_dump(mode="json")))


def from_link(text: str) -> Experiment | Sealed:
    """Raises `InputError` if the link is damaged, from a newer version, or beyond the limits."""
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"This link is longer than {MAX_LENGTH:,} characters. Ask for the experiment's file."
        )
    fields = _unpacked(_from_text(text))
    return Sealed.parse(fields["sealed"]) if "sealed" in fields else experiment_in(fields, "link")


def seal(text: str, table: Table) -> str:
    """For a link: text that only someone who has the table can read."""
    return _to_text(_cipher(table.digest).encrypt(text.encode(), None))


def unseal(sealed: str, table: Table) -> str:
    try:
        return _cipher(table.digest).decrypt(_from_text(sealed), None).decode()
    except InvalidTag:
        raise damaged("link") from None


def _packed(**fields: object) -> bytes:
    return zlib.compress(json.dumps(document(**fields), separators=(",", ":")).encode())


def _unpacked(packed: bytes) -> dict[str, object]:
    stream = zlib.decompressobj()
    try:
        content = stream.decompress(packed, MAX_BYTES + 1)
    except zlib.error:
        raise damaged("link") from None
    if not stream.eof and len(content) <= MAX_BYTES:
        raise damaged("link")
    return read_document(content, "link")


def _to_text(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _from_text(text: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(text + "==")
    except ValueError:
        raise damaged("link") from None


def _fingerprint(digest: str) -> str:
    return hashlib.sha256(f"fingerprint {digest}".encode()).hexdigest()[:32]


def _cipher(digest: str) -> AESSIV:
    """AES-SIV needs no nonce, so an experiment always gives the same link."""
    return AESSIV(hashlib.sha256(f"link key {digest}".encode()).digest())
