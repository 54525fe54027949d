"""Making --max-image-size hold for the vision encoder.

Shrinking the file is not enough: many processors enlarge an image again and cut it into tiles. They are told apart
here by their settings, not by their class.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from PIL.Image import Image

from confprobench_hf.images import shrink


def cap_images(
    image_processor: Any, images: Sequence[Image], longest_edge: int | None
) -> tuple[list[Image], dict[str, Any]]:
    """The images to hand to the processor, and the options that keep it within the cap, or at one tile."""
    if longest_edge is None:
        return list(images), {}
    size: Any = getattr(image_processor, "size", None) or {}
    options: dict[str, Any] = {}
    if tile := _setting(image_processor, "max_image_size", "longest_edge"):  # Idefics3, SmolVLM
        edge = min(_round_down(longest_edge, tile), size.get("longest_edge") or longest_edge)
        options = {"size": {"longest_edge": edge}}
        if edge <= tile:
            options["do_image_splitting"] = False
    elif hasattr(image_processor, "max_patches") and size.get("height"):  # InternVL
        tiles = min(max(longest_edge // size.get("height"), 1) ** 2, image_processor.max_patches)
        options = {"max_patches": tiles}
    elif hasattr(image_processor, "image_grid_pinpoints"):  # LLaVA-NeXT and OneVision take the smallest grid that fits
        tile = size.get("height") or size.get("shortest_edge")
        longest_edge = min(longest_edge, _round_down(longest_edge, tile))
    elif hasattr(image_processor, "merge_size") and size.get("shortest_edge"):  # Qwen-VL, whose sizes are areas
        unit = image_processor.patch_size * image_processor.merge_size
        longest_edge = _round_down(longest_edge, unit)
        # A thin image must not be enlarged to the processor's smallest area either.
        areas = [longest_edge * max(longest_edge * min(i.size) // max(i.size), 1) - 1 for i in images]
        smallest = min(size.get("shortest_edge"), *areas)
        options = {"size": {"shortest_edge": smallest, "longest_edge": min(size.get("longest_edge"), longest_edge**2)}}
    elif getattr(image_processor, "do_image_splitting", False):
        options = {"do_image_splitting": False}
    return [shrink(image, longest_edge) for image in images], options


def _round_down(edge: int, unit: int) -> int:
    return max(edge // unit, 1) * unit


def _setting(image_processor: Any, name: str, key: str) -> int | None:
    value = getattr(image_processor, name, None)
    return value.get(key) if value is not None and hasattr(value, "get") else None
