"""Arrow columns as text and as labels. Each distinct cell is examined once."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..ratings.tables.cells import clean, exact_limit, float_text
from ..ratings.tables.grid import Encoded

# Arrow imports pandas, if it can, when it first meets a Python value. Ctrl-C can deadlock that import while other
# threads wait for it, so it happens here, before the reader starts any.
pa.array([0])

# A spreadsheet runs a cell that opens like this, unless it is just a signed number. Text that already has
# apostrophes before such an opening gets one more, so that a reader can always take one off.
_FORMULA = r"^'*(\s*[=+\-@＝＋－＠]|[\t\r])"
_SIGNED_NUMBER = r"^'*[+\-]\d+(\.\d+)?$"
# Anything but the common letters, which need no cleaning.
_NOT_PLAIN = r"[^ -~\x{a1}-\x{2ff}\x{400}-\x{482}\x{4e00}-\x{9fff}]"
_PROBE = 10_000


def encode(cells: pa.ChunkedArray) -> Encoded:
    """Number the distinct cells of a column that has rows, in order of appearance."""
    if pa.types.is_dictionary(cells.type):
        whole = cells.unify_dictionaries().combine_chunks()
        used, codes = encode(pa.chunked_array([whole.indices]))
        return Encoded(whole.dictionary.take(used), codes)
    cells = cells if pa.types.is_primitive(cells.type) else as_text(cells)
    chunks = cells.dictionary_encode(null_encoding="encode").chunks
    return Encoded(chunks[-1].dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in chunks]))


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return cells of any type as CSV would hold them. Bytes that are no text are written in hexadecimal."""
    if cells.type == pa.string():
        return cells
    if pa.types.is_floating(cells.type):
        # pandas stores ids as floats once any is missing.
        numbers = cells.to_numpy()
        if (np.abs(numbers) > exact_limit(numbers.dtype)).any():
            return pa.chunked_array([list(map(float_text, numbers))], pa.string())
        cells = pa.chunked_array([pa.array(numbers, from_pandas=True)])
    if pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type) or pa.types.is_boolean(cells.type):
        cells = cast(cells, pa.decimal128(38, 0) if pa.types.is_decimal(cells.type) else pa.int64()) or cells
    if not isinstance(cells.type, pa.BaseExtensionType):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return cells.cast(pa.string())
    texts = [cell.hex() if isinstance(cell, bytes) else cell and str(cell) for cell in cells.to_pylist()]
    return pa.chunked_array([texts], pa.string())


def cast(cells: pa.Array, type: pa.DataType) -> pa.Array | None:
    """Return cells as another type, or None if any is not of it."""
    try:
        # A cast that fails is slow over many cells, and the first few nearly always tell.
        cells[:100].cast(type)
        return cells.cast(type)
    except pa.ArrowInvalid:
        return None


def blank(cells: pa.ChunkedArray) -> np.ndarray:
    """Return a mask of the cells that hold nothing but white space."""
    if pa.types.is_dictionary(cells.type):
        distinct, codes = encode(cells)
        return blank(pa.chunked_array([distinct]))[codes]
    if cells.type != pa.string():
        return cells.is_null(nan_is_null=True).to_numpy()
    if not cells.null_count and (pc.min(cells).as_py() or "") > " \U0010ffff":
        return np.zeros(len(cells), bool)
    return pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)).fill_null(True).to_numpy()


def is_formula(texts: pa.Array) -> pa.Array:
    """Mark the texts that a spreadsheet would run. Our CSV writer puts an apostrophe before them."""
    return pc.and_not(*(pc.match_substring_regex(texts, form) for form in (_FORMULA, _SIGNED_NUMBER)))


def spellings(cells: pa.Array, from_text: bool = False) -> pa.Array:
    """Return cells as text, cleaned as `clean` does, and with "" for null."""
    texts = as_text(pa.chunked_array([cells])).combine_chunks().fill_null("")
    if from_text and pc.any(guarded := pc.starts_with(texts, "'")).as_py():
        texts = pc.if_else(pc.and_(guarded, is_formula(texts)), pc.utf8_slice_codeunits(texts, 1), texts)
    if not pc.all(pc.ascii_is_printable(texts)).as_py():
        odd = pc.match_substring_regex(texts, _NOT_PLAIN)
        cleaned = pa.array(map(clean, texts.filter(odd).to_pylist()), pa.string())
        texts = pc.replace_with_mask(texts, odd, cleaned)
    return pc.ascii_trim_whitespace(texts)


def labels_in(cells: pa.ChunkedArray, from_text: bool) -> Encoded:
    """Return the sorted labels in some cells: integers if all would be written back just so, and otherwise text."""
    # Sorting is quicker than hashing where a text stands in under four rows. Among n of d different texts,
    # about n² / 2d are repeats.
    most_repeats = min(0.2 * _PROBE, 2 * _PROBE**2 / len(cells))
    if cells.type == pa.string() and _PROBE - len(cells[:_PROBE].unique()) < most_repeats:
        distinct, codes = cells.combine_chunks(), None
    else:
        distinct, codes = encode(cells)
    texts = spellings(distinct, from_text)
    integers = cast(texts, pa.int64())
    labels, ranks = _encode_sorted(
        integers if integers and integers.cast(pa.string()).equals(texts) else texts
    )
    return Encoded(
        labels.to_numpy(zero_copy_only=False, writable=True), ranks if codes is None else ranks[codes]
    )


def _encode_sorted(cells: pa.Array) -> Encoded:
    """Number integers or text without nulls. This takes a fraction of the time of Arrow's own sort of text."""
    if pc.all(pc.less(cells[:-1], cells[1:]), min_count=0).as_py():
        return Encoded(cells, np.arange(len(cells), dtype=np.int32))
    keys = _keys(cells) if cells.type == pa.string() else cells.to_numpy()
    order = np.argsort(keys)
    keys, ordered = keys[order], cells.take(order)
    differs = pc.not_equal(ordered[1:], ordered[:-1]).to_numpy(zero_copy_only=False)
    if len(ties := keys[1:][differs & (keys[1:] == keys[:-1])]):
        tied = np.flatnonzero(np.isin(keys, ties))
        order[tied] = order[tied][pc.sort_indices(ordered.take(tied))]
        ordered = cells.take(order)
        differs = pc.not_equal(ordered[1:], ordered[:-1]).to_numpy(zero_copy_only=False)
    codes = np.zeros(len(order), np.int32)
    codes[order[1:]] = np.cumsum(differs, dtype=np.int32)
    return Encoded(ordered if differs.all() else ordered.filter(pa.array(np.append(True, differs))), codes)


def _keys(texts: pa.Array) -> np.ndarray:
    """Return the first eight bytes in which texts may differ, as integers: those sort many times faster."""
    low, high = (end.as_py().encode() for end in pc.min_max(texts).values())
    shared = next((place for place, byte in enumerate(low) if byte != high[place]), len(low))
    heads = pc.binary_slice(texts.view(pa.binary()), shared, shared + 8).view(pa.string())
    padded = pc.ascii_rpad(heads, 8, "\0")
    return np.frombuffer(padded.buffers()[2], ">u8", len(texts)).astype(np.uint64)
