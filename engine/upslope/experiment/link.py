"""The experiment as text for a link.

An experiment on an upload can hold cell values: levels, missing-value codes, the positive class, thresholds
and reasons. So its link is sealed with a key that only the file, or the table in it, gives.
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
from upslope.experiment.setting_groups import Settings
from upslope.experiment.settings import Experiment
from upslope.experiment.uploads import DifferentTable, sha256_of, table_by_cells, table_of

MAX_LENGTH = 30_000  # Servers and proxies refuse much longer addresses.


class Sealed(Settings):
    """What a link shows of an experiment on an upload: which file to ask for, and how to read it."""

    name: str = Field(min_length=1, max_length=255)
    options: ReadOptions | None
    fingerprint: str
    content: str  # sealed with the digest of the table's cells
    digest: str = ""  # that digest, sealed in turn with the digest of the file's bytes

    def fits(self, table: Table) -> bool:
        return self.fingerprint == _fingerprint(table.digest) or self._on_file_of(table) is not None

    def open(self, table: Table) -> Experiment:
        if self.fingerprint == _fingerprint(table.digest):
            return self._opened(table.digest)
        if experiment := self._on_file_of(table):
            return experiment
        raise DifferentTable(self.name)

    def on_file(self, sha256: str) -> Experiment | None:
        """The experiment, if it was made on the file with this digest."""
        digest = _unsealed(self.digest, sha256)
        return self._opened(digest.hex()) if digest else None

    def _on_file_of(self, table: Table) -> Experiment | None:
        experiment = self.on_file(table.file.sha256) if table.file else None
        return experiment if experiment and experiment.source.holds(table) else None

    def _opened(self, digest: str) -> Experiment:
        if (packed := _unsealed(self.content, digest)) is None:
            raise damaged("link")
        return experiment_in(_unpacked(packed), "link")


def read_linked(sealed: Sealed, data: bytes) -> Table:
    """The link's table, from a file that must hold it."""
    if experiment := sealed.on_file(sha256_of(data)):
        return table_of(experiment.source, data)
    return table_by_cells(data, sealed.name, sealed.options, sealed.fits, misread=not sealed.digest)


def to_link(experiment: Experiment) -> str:
    """The value of the address's `e` parameter."""
    packed, source = _packed(experiment=experiment.model_dump(mode="json")), experiment.source
    if source.kind != "upload":
        return _to_text(packed)
    sealed = Sealed(
        name=source.name,
        options=source.options,
        fingerprint=_fingerprint(source.digest),
        content=_sealed(packed, source.digest),
        digest=_sealed(bytes.fromhex(source.digest), source.file.sha256) if source.file else "",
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


def _sealed(content: bytes, digest: str) -> str:
    return _to_text(_cipher(digest).encrypt(content, None))


def _unsealed(text: str, digest: str) -> bytes | None:
    try:
        return _cipher(digest).decrypt(_from_text(text), None) if text else None
    except InvalidTag:
        return None


def _cipher(digest: str) -> AESSIV:
    """AES-SIV needs no nonce, so an experiment always gives the same link."""
    return AESSIV(hashlib.sha256(f"link key {digest}".encode()).digest())
