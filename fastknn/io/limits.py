"""Sizes past which a file is refused, because a few bytes could otherwise claim all memory."""

import zipfile

from .options import FileError

# Gzip may always unpack to the first size, and beyond it to a multiple of its own, up to the last.
GZIP_ALWAYS = 256 * 2**20
GZIP_RATIO = 200
GZIP_BYTES = 4 * 2**30

WORKBOOK_BYTES = 2**30
WORKBOOK_CELLS = 50_000_000
NPZ_BYTES = 16 * 2**30
PARQUET_CELLS = 4_000_000_000
MATRIX_SIDE = 100_000_000
COLUMNS = 200_000
# Cells that short lines leave out, and that are filled in as blanks.
PADDED_CELLS = 100_000_000


def check_limit(size: int, limit: int, what: str, remedy: str) -> None:
    """Refuse a size past its limit. `what` describes it, with braces where the size goes."""
    if size > limit:
        raise FileError(f"{what.format(f'{size:,}')}, and the limit is {limit:,}. {remedy}")


def check_unpacked(archive: zipfile.ZipFile, limit: int, remedy: str) -> None:
    """Refuse a zip archive that unpacks to more than `limit` bytes."""
    check_limit(
        sum(member.file_size for member in archive.infolist()), limit, "it unpacks to {} bytes", remedy
    )
