"""Translations in the cache of compiled code. With one, a model loads without the slow import of onnx."""

from __future__ import annotations

import dataclasses
import hashlib
import io
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plait import _native
from plait._models.segment import Segment
from plait._models.weights import OpenFile, Weight
from plait.onnx._files import ModelFiles
from plait.onnx._ports import Port

# A longer outline holds weights that are not raw bytes.
_LONGEST_OUTLINE = 1 << 24


@dataclass
class Translation:
    """`segment` is the whole model, for the shapes that it declares, if one kernel can be that."""

    inputs: list[Port]
    outputs: list[Port]
    weights: Mapping[str, Weight]
    segment: Segment | None


def _key(files: ModelFiles) -> str:
    digest = hashlib.sha256(files.outline)
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def find(files: ModelFiles) -> Translation | None:
    class Reader(pickle.Unpickler):
        def persistent_load(self, saved: tuple[str | None, int]) -> OpenFile:
            file = files.own if saved[0] is None else files.external(saved[0])
            if file.size != saved[1]:
                raise ValueError
            return file

    # The cache gives only what this user's secret has signed.
    contents = _native.cache_find(_key(files))
    try:
        return Reader(io.BytesIO(contents)).load() if contents else None
    except (ValueError, OSError):
        return None  # Reading the model will say what is wrong with its files.


def store(files: ModelFiles, translation: Translation) -> None:
    """Only for one that rests on nothing but the outline."""
    locations = {file: location for location, file in files.opened.items()}

    class Writer(pickle.Pickler):
        def persistent_id(self, value: Any) -> Any:
            return (locations[value], value.size) if isinstance(value, OpenFile) else None

    segment, contents = translation.segment, io.BytesIO()
    if segment and segment.text and len(files.outline) <= _LONGEST_OUTLINE:
        segment = dataclasses.replace(segment, text=dataclasses.replace(segment.text, names={}))
        Writer(contents).dump(dataclasses.replace(translation, segment=segment))
        _native.cache_store(_key(files), "the translation of an ONNX model", contents.getvalue())
