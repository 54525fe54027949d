"""Parquet files, Arrow tables and pandas frames."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from confprobench_hf.errors import InputError
from confprobench_hf.limits import MAX_NESTING
from confprobench_hf.tables.decoding import check_expansion
from confprobench_hf.tables.grid import Column, Grid, as_column, too_deep


def read_parquet(path: Path) -> Grid:
    size = path.stat().st_size
    try:
        metadata = pq.read_metadata(path)
        leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
        if any(leaf.max_definition_level - leaf.max_repetition_level > MAX_NESTING for leaf in leaves):
            raise too_deep(str(path))
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        parts = [group.column(index) for group in groups for index in range(group.num_columns)]
        check_expansion(str(path), size, sum(max(part.total_uncompressed_size, 4 * part.num_values) for part in parts))
        # Repeated text is stored once: measure it before it is written out for every row.
        texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
        with pq.ParquetFile(path, read_dictionary=texts) as file:
            table = pa.concat_tables([file.read_row_group(index) for index in range(len(groups))] or [file.read()])
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if "too deeply nested" in str(error):
            raise too_deep(str(path)) from None
        raise InputError(f"{path} is a damaged Parquet file ({error}). Copy or write it again.") from None
    check_expansion(str(path), size, sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks))
    return from_arrow(table)


def _text_bytes(array: pa.Array) -> int:
    if isinstance(array, pa.StructArray):
        return sum(map(_text_bytes, array.flatten()))
    if pa.types.is_nested(array.type):
        return _text_bytes(array.values)
    if isinstance(array, pa.DictionaryArray):
        with suppress(pa.ArrowNotImplementedError):
            return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    return 0


def from_arrow(table: pa.Table) -> Grid:
    columns = [_plain(column) for column in table.columns]
    for place, header in enumerate(table.column_names):
        if names := _class_names(table.schema, header):
            columns[place] = as_column([_named(cell, names) for cell in table.column(place).to_pylist()])
    return Grid(table.column_names, columns, np.arange(1, len(table) + 1))


def _class_names(schema: pa.Schema, header: str) -> list[str] | None:
    """`datasets` stores a ClassLabel as its place in a list of names, so 0 may well stand for "correct"."""
    try:
        feature = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"][header]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return list(feature["names"]) if feature["_type"] == "ClassLabel" else None
    except (LookupError, ValueError, TypeError, AttributeError):
        return None


def _named(cell: Any, names: list[str]) -> Any:
    if isinstance(cell, list):
        return [_named(item, names) for item in cell]
    if isinstance(cell, int):
        return names[cell] if 0 <= cell < len(names) else None
    return cell


def from_frame(frame: pd.DataFrame) -> Grid:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named:
        frame = frame.reset_index(level=named)
    columns: list[Column] = []
    for _, series in frame.items():
        if series.dtype == object:
            columns.append(as_column(series.where(series.notna(), None).tolist()))
        else:
            columns.append(_plain(pa.chunked_array(pa.table({"cells": series.array})["cells"])))
    return Grid([str(name) for name in frame.columns], columns, np.arange(1, len(frame) + 1))


def _plain(column: pa.ChunkedArray) -> Column:
    if pa.types.is_dictionary(column.type):
        kind = column.type.value_type
        column = column.cast(pa.large_string() if kind == pa.string() else kind)
    if column.type == pa.float16():
        return column.cast(pa.float64())
    if column.type == pa.float32() or pa.types.is_decimal(column.type):
        # By way of text, so that a stated 0.8 stays on its bin edge instead of becoming 0.80000001.
        return column.cast(pa.string()).cast(pa.float64())
    if column.type == pa.string_view():
        return column.cast(pa.large_string())
    is_plain = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_null)
    if column.type in (pa.string(), pa.large_string()) or any(test(column.type) for test in is_plain):
        return column
    return list(column.to_pylist())
