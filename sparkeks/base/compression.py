"""Decompresses a log, one block at a time: Spark's own codecs, gzip, bzip2 and xz."""

import bz2
import gzip
import io
import lzma
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

import cramjam
import zstandard

CHUNK_BYTES = 256 * 1024
_MAX_BLOCK = 64 * 1024 * 1024

_SNAPPY = b"\x82SNAPPY\x00"
_CODEC_ERRORS = (
    zstandard.ZstdError,
    cramjam.DecompressionError,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    IndexError,
)


class Damaged(Exception):
    """The rest of the file cannot be decoded."""


class Truncated(Damaged):
    """The file ends early, as one does that is still being written."""


class _Readable(io.RawIOBase):
    """Lets a buffer sit on anything with `read`, such as the body of an S3 object."""

    def __init__(self, source: IO[bytes]) -> None:
        self._source = source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._source.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def chunks(source: IO[bytes]) -> Iterator[bytes]:
    """Yield the decompressed content. The first bytes identify the codec, since people rename their downloads."""
    stream = io.BufferedReader(_Readable(source), CHUNK_BYTES)
    head = stream.peek(8)
    decode = next((decode for magic, decode in _CODECS.items() if head.startswith(magic)), _plain)
    try:
        yield from decode(stream)
    except EOFError as error:
        raise Truncated(str(error) or "it ends in the middle of a block") from error
    except _CODEC_ERRORS as error:
        raise Damaged(str(error)) from error


def _exactly(stream: IO[bytes], size: int) -> bytes:
    if size > _MAX_BLOCK:
        raise Damaged("a block is too large")
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data


def _plain(stream: IO[bytes]) -> Iterator[bytes]:
    while chunk := stream.read(CHUNK_BYTES):
        yield chunk


def _zstd(stream: IO[bytes]) -> Iterator[bytes]:
    # Spark ends a frame at every flush.
    return _plain(zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True))


def _opened(file: io.BufferedIOBase) -> Iterator[bytes]:
    # read1 hands over what precedes damage, where read would lose it.
    while chunk := file.read1(CHUNK_BYTES):
        yield chunk


def _bzip2(stream: IO[bytes]) -> Iterator[bytes]:
    try:
        yield from _opened(bz2.BZ2File(stream))
    except OSError as error:  # it has no exception of its own
        raise Damaged(str(error)) from error


def _lz4(stream: IO[bytes]) -> Iterator[bytes]:
    """Decode lz4-java's own framing, which is not the LZ4 frame format."""
    while header := stream.read(21):
        magic, method, packed, size, _ = struct.unpack("<8sBIII", header + _exactly(stream, 21 - len(header)))
        if magic != b"LZ4Block" or size > _MAX_BLOCK:
            raise Damaged("an LZ4 block has an invalid header")
        block = _exactly(stream, packed)
        yield bytes(cramjam.lz4.decompress_block(block, output_len=size)) if method & 0x20 else block


def _snappy(stream: IO[bytes]) -> Iterator[bytes]:
    """Decode snappy-java's own framing: a header, then blocks that each follow their length."""
    while length := stream.read(4):
        if length == _SNAPPY[:4]:
            _exactly(stream, 12)
            continue
        block = _exactly(stream, int.from_bytes(length + _exactly(stream, 4 - len(length))))
        if cramjam.snappy.decompress_raw_len(block) > _MAX_BLOCK:
            raise Damaged("a block is too large")
        yield bytes(cramjam.snappy.decompress_raw(block))


def _lzf(stream: IO[bytes]) -> Iterator[bytes]:
    while header := stream.read(5):
        magic, packed, length = struct.unpack(">2s?H", header + _exactly(stream, 5 - len(header)))
        if magic != b"ZV":
            raise Damaged("an LZF block has an invalid header")
        yield _expand_lzf(_exactly(stream, length + 2)[2:]) if packed else _exactly(stream, length)


def _expand_lzf(block: bytes) -> bytes:
    """Decompress one LZF block. No maintained package with wheels does this."""
    out, at = bytearray(), 0
    while at < len(block):
        control = block[at]
        if control < 32:
            out += block[at + 1 : at + control + 2]
            at += control + 2
            continue
        length = (control >> 5) + 2
        if length == 9:
            at += 1
            length += block[at]
        back = ((control & 31) << 8) + block[at + 1] + 1
        at += 2
        start = len(out) - back
        if start < 0:
            raise Damaged("an LZF block refers to bytes before its start")
        out += (out[start : start + length] * (length // back + 1))[:length]
    return bytes(out)


_CODECS: dict[bytes, Callable[[IO[bytes]], Iterator[bytes]]] = {
    b"\x28\xb5\x2f\xfd": _zstd,
    b"LZ4Block": _lz4,
    _SNAPPY: _snappy,
    b"ZV\x00": _lzf,
    b"ZV\x01": _lzf,
    b"\x1f\x8b": lambda stream: _opened(gzip.GzipFile(fileobj=stream)),
    b"BZh": _bzip2,
    b"\xfd7zXZ\x00": lambda stream: _opened(lzma.LZMAFile(stream)),  # noqa: SIM115 (_opened closes it)
}
