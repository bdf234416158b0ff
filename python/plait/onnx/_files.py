"""A model's files. The onnx package would copy every weight twice as it parses, so it is shown only where each lies."""

from __future__ import annotations

import os
from pathlib import Path
from typing import IO, Any

from plait._errors import Error
from plait._models.weights import OpenFile

# An entry of a tensor's external_data, which gives the offset and the length of its data in the model's own file.
OWN_DATA = "plait.own"
# By their numbers in onnx.proto, the fields that lead to raw_data: from the model's graph, through an initializer or
# through a node's attribute.
_RAW_DATA, _EXTERNAL_DATA = 9, 13
_TENSOR: dict[int, Any] = {_RAW_DATA: None}
_MODEL = {7: {5: _TENSOR, 1: {5: {5: _TENSOR}}}}
_VARINT, _BYTES, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}
_MOST_BYTES_PARSED = 512
# Some models have a file for each tensor, which would use up the process's descriptors.
_MOST_OPEN_FILES = 16


def not_a_model(name: object) -> Error:
    hint = "it may be cut short, compressed, or a pointer of Git LFS; download it again"
    return Error("input", f"error: {name} is not an ONNX model\n  hint: {hint}")


def _varint(file: IO[bytes]) -> int:
    number = 0
    for shift in range(0, 70, 7):
        [byte] = file.read(1)
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise ValueError


def _field(number: int, contents: bytes) -> bytes:
    head, size = [number << 3 | _BYTES], len(contents)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + contents


def _without_data(file: IO[bytes], end: int, paths: dict[int, Any]) -> bytes:
    """The message that runs from the file's position to `end`."""
    pieces, kept = [], file.tell()
    while (start := file.tell()) < end:
        number, kind = divmod(_varint(file), 8)
        size = _varint(file) if kind == _BYTES else 0 * _varint(file) if kind == _VARINT else _FIXED_SIZES[kind]
        offset = file.tell()
        if offset + size > end:
            raise ValueError
        if size > _MOST_BYTES_PARSED and number in paths:
            pieces.append(os.pread(file.fileno(), start - kept, kept))
            if paths[number]:
                pieces.append(_field(number, _without_data(file, offset + size, paths[number])))
            else:
                pieces.append(
                    _field(_EXTERNAL_DATA, _field(1, OWN_DATA.encode()) + _field(2, b"%d %d" % (offset, size)))
                )
            kept = offset + size
        file.seek(offset + size)
    return b"".join([*pieces, os.pread(file.fileno(), end - kept, kept)])


class ModelFiles:
    """`outline` is the model without the data of its larger tensors."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.own = OpenFile(path)
            with open(self.own.descriptor, "rb", closefd=False) as file:
                self.outline = _without_data(file, self.own.size, _MODEL)
        except OSError as error:
            raise Error("io", f"error: cannot read {path}: {error.strerror}") from None
        except (ValueError, KeyError):
            raise not_a_model(path) from None
        self.opened: dict[str | None, OpenFile] = {None: self.own}

    def external(self, location: str) -> OpenFile:
        """Raises ValueError or OSError. The file is in `opened` if there was room."""
        if location in self.opened:
            return self.opened[location]
        path = (self.path.parent / location).resolve()
        # In a download cache, the model and its data are both links into one other folder.
        folders = self.path.parent.resolve(), self.path.resolve().parent
        if Path(location).is_absolute() or not any(map(path.is_relative_to, folders)):
            raise ValueError(f"its file {location!r} is outside the model's folder\n  hint: copy it into that folder")
        if not path.is_file():
            raise ValueError(f"there is no file {location!r}\n  hint: keep it beside the model")
        file = OpenFile(path)
        if len(self.opened) < _MOST_OPEN_FILES:
            self.opened[location] = file
        return file
