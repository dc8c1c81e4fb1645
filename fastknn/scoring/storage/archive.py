"""A header and named arrays in one file: an uncompressed ZIP archive, as NumPy's .npz is, but mapped in place."""

import io
import json
import mmap
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ...runtime import run_tasks, whole_or_absent

FORMAT = 1
_HEADER = "fastknn.json"
_ALIGNMENT = 64
# What ZIP puts before a member's name. Its last two fields are the sizes of that name and of the extra fields.
_LOCAL_HEADER = struct.Struct("<26xHH")
_ZIP64_FIELD_BYTES = 20
# The extra field that Android's zipalign pads with.
_PADDING_FIELD = struct.Struct("<HHH")
_PADDING_ID = 0xD935


class ModelFileError(ValueError):
    """A file is not a fastknn model, is damaged, or comes from a newer release."""


def write_archive(path: Path, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Write the file whole or not at all. The same contents give the same bytes."""
    text = json.dumps({"format": FORMAT} | header, indent=1, default=np.generic.item)
    with whole_or_absent(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            # A .npy header is a multiple of 64 bytes long, so the values are aligned if the member is.
            fixed = _LOCAL_HEADER.size + len(member.filename) + _PADDING_FIELD.size + _ZIP64_FIELD_BYTES
            padding = -(archive.start_dir + fixed) % _ALIGNMENT
            member.extra = _PADDING_FIELD.pack(_PADDING_ID, 2 + padding, _ALIGNMENT) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as stream:
                npy.write_array(
                    stream, array.astype(array.dtype.newbyteorder("<"), copy=False), (1, 0), False
                )


def read_archive(path: Path, n_threads: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header and the arrays, once every checksum has been verified."""
    with path.open("rb") as file:
        start = file.read(_LOCAL_HEADER.size + len(_HEADER))
        if not (start.startswith(b"PK\x03\x04") and start.endswith(_HEADER.encode())):
            raise ModelFileError(
                f"{path} is not a fastknn model. Make one with model.save(path), or with fastknn fit."
            )
        # Processes share such pages until one is written, which none is. For read-only arrays, Numba would
        # compile every kernel a second time.
        mapped: Any = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    with as_damage(path):
        members = {member.filename: member for member in zipfile.ZipFile(mapped).infolist()}
        header = json.loads(bytes(_contents(mapped, members.pop(_HEADER))))
        if not (type(header["format"]) is int and header["format"] >= 1):
            raise ValueError("its format has no number")
        if header["format"] > FORMAT:
            raise ModelFileError(
                f"{path} has format {header['format']}, which needs a newer fastknn: this one reads up to format "
                f"{FORMAT}. Upgrade to release {header.get('written_by')} or later."
            )
        if sum(member.file_size for member in members.values()) > len(mapped):
            raise ValueError("its parts overlap")
        arrays = {}

        def read(name: str) -> None:
            arrays[name.removesuffix(".npy")] = _as_array(_contents(mapped, members[name]))

        run_tasks(read, sorted(members, key=lambda name: -members[name].file_size), n_threads)
    return header, arrays


@contextmanager
def as_damage(path: Path) -> Iterator[None]:
    """Report any failure to make sense of a file as damage. The parsers of ZIP, JSON and .npy raise many kinds."""
    try:
        yield
    except (ModelFileError, MemoryError, ImportError):
        raise
    except Exception as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        detail = "its table of contents cannot be read" if isinstance(error, zipfile.BadZipFile) else detail
        raise ModelFileError(
            f"{path} is damaged or cut short ({detail}). Copy it again, or fit again."
        ) from error


def _contents(mapped: mmap.mmap, member: zipfile.ZipInfo) -> memoryview:
    if member.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{member.filename!r} is compressed")
    start = (
        member.header_offset
        + _LOCAL_HEADER.size
        + sum(_LOCAL_HEADER.unpack_from(mapped, member.header_offset))
    )
    contents = memoryview(mapped)[start : start + member.file_size]
    if zlib.crc32(contents) != member.CRC:
        raise ValueError(f"{member.filename!r} fails its checksum")
    return contents


def _as_array(contents: memoryview) -> np.ndarray:
    stream = io.BytesIO(contents[:1024])
    npy.read_magic(stream)
    shape, _, dtype = npy.read_array_header_1_0(stream)
    array = np.frombuffer(contents[stream.tell() :], dtype)
    if array.shape != shape:
        raise ValueError("an array has the wrong length")
    # This copies only on a big-endian machine, or after another program has repacked the archive.
    return np.require(array, dtype.newbyteorder("="), "A")
