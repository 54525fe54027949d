"""Scripted judges that see only the rendered request, and problems whose truth can be worked out from it.

Each picture shows a number of black bars, and the texts make claims about that number. So the oracle is right only
if the picture, the texts and the question all reach it, and belong together.
"""

import io
import json
import random
import re

import numpy as np
from PIL import Image, ImageDraw

from confprobench_hf.schema import ERROR_TYPES

SURE = 0.98
_CLAIM = r"(\d+) bars"


def picture(count):
    image = Image.new("RGB", (96, 96), "white")
    for bar in range(count):
        ImageDraw.Draw(image).rectangle((13 + 12 * bar, 20, 18 + 12 * bar, 75), fill="black")
    return image


def count_bars(image):
    """Unmoved by noise, inversion, scaling and rotation: the dark or light runs along the middle line."""
    image = Image.open(io.BytesIO(image)) if isinstance(image, bytes) else image
    pixels = np.asarray(image.convert("L")) > 127
    return int(np.count_nonzero(np.diff(pixels[len(pixels) // 2]))) // 2


def _claim(count):
    return f"We can see that the picture shows {count} bars, because it is easy to count them."


def write_problems(folder, task, size, *, steps=3, seed=0):
    """Write `size` problems of `task` and their pictures, and return the file."""
    draw = random.Random(seed)
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for i in range(size):
        count = draw.randint(1, 6)
        picture(count).save(folder / f"{count}.png")
        row = {"id": f"p{i}", "question": f"How many are there in picture {i}?", "images": [f"{count}.png"]}
        if task == "steps":
            misses = [0 if (i + step) % 2 else draw.randint(1, len(ERROR_TYPES)) for step in range(steps)]
            row["steps"] = [_claim(count + miss) for miss in misses]
            row["labels"] = [int(not miss) for miss in misses]
            row["error_types"] = [ERROR_TYPES[miss - 1] if miss else None for miss in misses]
        elif task == "score":
            row |= {"response": _claim(count + i % 5), "score": 5 - i % 5}
        else:
            label = ("A", "B", "A", "B", "tie")[i % 5]
            row["response_a"] = _claim(count + (label == "B") * 2)
            row["response_b"] = "Look closely. " + _claim(count + (label == "A") * 3)
            row["label"] = label
        rows.append(row)
    path = folder / f"{task}.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def oracle(text, images, wants_logprobs):
    """The right answer: the labels' probabilities, or a reply in the form that the prompt asks for."""
    truth = count_bars(images[0])
    if "[Step 1]" in text:
        misses = [int(claim) - truth for claim in re.findall(rf"^\[Step \d+\] .*?{_CLAIM}", text, re.M)]
        if wants_logprobs:
            step = int(re.search(r"Is \[Step (\d+)\] correct\?$", text)[1])
            return _leaning("No" if misses[step - 1] else "Yes", ("Yes", "No"))
        if "probability" not in text:
            return "\n".join(f"Step {i}: {'incorrect' if miss else 'correct'}" for i, miss in enumerate(misses, 1))
        return "\n".join(
            f"Step {i}: incorrect, {1 - SURE:.2f}, {ERROR_TYPES[miss - 1]}"
            if miss
            else f"Step {i}: correct, {SURE}, none"
            for i, miss in enumerate(misses, 1)
        )
    if "Response A" in text:
        a, b = (abs(int(re.search(rf"Response {name}(?::|\]\]\n).*?{_CLAIM}", text)[1]) - truth) for name in "AB")
        return _verdict(text, wants_logprobs, "Tie" if a == b else "A" if a < b else "B")
    score = str(5 - abs(int(re.search(rf"Response: .*?{_CLAIM}", text)[1]) - truth))
    if wants_logprobs:
        return _leaning(score, "12345")
    return f"Score: {score}\nConfidence: {SURE}" if "Confidence:" in text else score


def first_answer(text, images, wants_logprobs):
    """A pairwise judge that always prefers the response shown first."""
    return _verdict(text, wants_logprobs, "A")


def _verdict(text, wants_logprobs, label):
    if wants_logprobs:
        return _leaning(label, ("A", "B", "Tie"))
    if "[[Question]]" in text:
        return f"<critique>Counted.</critique><label>{label}</label><confidence>{SURE}</confidence>"
    return f"Verdict: {label}\nConfidence: {SURE}" if "Confidence:" in text else label


def _leaning(label, labels):
    return {each: SURE if each == label else (1 - SURE) / (len(labels) - 1) for each in labels}


def served(judge):
    """`judge` as the model of a `JudgeServer`."""
    return lambda seen: judge(seen.text, seen.images, seen.wants_logprobs)


def as_function(judge):
    """`judge` for the callable back end."""
    return lambda prompt: judge(prompt.text, prompt.images, prompt.labels is not None)
