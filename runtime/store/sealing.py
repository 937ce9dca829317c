"""AES-GCM around everything the store holds."""

import base64
import binascii
import hashlib
import secrets
import zlib
from collections.abc import Sequence
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from runtime.errors import SetupError
from runtime.files import write_private
from runtime.settings import Settings
from runtime.store.backends import Backend

_ID_BYTES, _NONCE_BYTES = 4, 12
_PLAIN, _DEFLATED = b"\x00", b"\x01"
_DEFLATE_FROM_BYTES = 4_096


class Sealer:
    """Seals with the first key and opens with any. Sealed bytes are the key's id, a nonce and the ciphertext."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        self._ciphers = {hashlib.sha256(key).digest()[:_ID_BYTES]: AESGCM(key) for key in keys}
        self._current = next(iter(self._ciphers))

    @property
    def key_ids(self) -> list[str]:
        return [key_id.hex() for key_id in self._ciphers]

    def seal(self, plain: bytes, place: str) -> bytes:
        """`place` is authenticated, so sealed bytes cannot be moved to another run or step."""
        body = _DEFLATED + zlib.compress(plain, 1) if len(plain) >= _DEFLATE_FROM_BYTES else _PLAIN + plain
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return self._current + nonce + self._ciphers[self._current].encrypt(nonce, body, place.encode())

    def open(self, sealed: bytes, place: str) -> bytes:
        key_id, nonce = sealed[:_ID_BYTES], sealed[_ID_BYTES : _ID_BYTES + _NONCE_BYTES]
        try:
            body = self._ciphers[key_id].decrypt(nonce, sealed[_ID_BYTES + _NONCE_BYTES :], place.encode())
        except (KeyError, InvalidTag):
            raise SetupError("A stored step cannot be decrypted; add its key to store.previous_keys.") from None
        return zlib.decompress(body[1:]) if body[:1] == _DEFLATED else body[1:]


def new_key() -> str:
    return base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()


async def open_sealer(settings: Settings, backend: Backend) -> Sealer:
    """Refuses keys that do not open this store, before anything is written with them."""
    in_use = {row[0] for row in await backend.execute("SELECT id FROM sealing_keys")}
    if settings.store.key is not None:
        current = settings.store.key.get_secret_value()
    elif settings.store.url is not None:
        raise SetupError("A shared step store needs store.key; make one with `openssl rand -base64 32`.")
    else:
        current = _key_file(settings.data_dir / "store.key", create=not in_use)
    sealer = Sealer([_decoded(key) for key in (current, *(k.get_secret_value() for k in settings.store.previous_keys))])
    if in_use - set(sealer.key_ids):
        raise SetupError(
            "The step store was encrypted with another key; set that key as store.key or in store.previous_keys. "
            "Nothing was changed."
        )
    await backend.execute("INSERT INTO sealing_keys VALUES (?) ON CONFLICT DO NOTHING", sealer.key_ids[0])
    return sealer


def _key_file(path: Path, *, create: bool) -> str:
    if not path.exists():
        if not create:
            raise SetupError(f"The step store's key {path} is missing; restore it or set store.key.")
        write_private(path, new_key() + "\n")
    return path.read_text()


def _decoded(key: str) -> bytes:
    try:
        raw = base64.urlsafe_b64decode(key.strip().replace("+", "-").replace("/", "_") + "==")
    except (binascii.Error, ValueError):
        raw = b""
    if len(raw) != 32:
        raise SetupError("A store key is 32 bytes in base64; make one with `openssl rand -base64 32`.")
    return raw
