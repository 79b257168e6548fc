"""python example.py PHOTO...  It needs numpy, pillow and onnxruntime, and prints one JSON line a photo."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

HERE = Path(__file__).parent
ABOUT = json.loads((HERE / "about.json").read_bytes())
MOST_CROPS = 12


def starts(length: int, side: int, most: int) -> list[int]:
    """Return where the crops begin along one side of the photo."""
    count = min(round(length / side), most)
    return np.linspace(0, length - side, count).astype(int).tolist() if count > 1 else [(length - side) // 2]


def prepare(path: str) -> Any:
    """Read a photo as the graph's input: uint8 RGB of shape [views, size, size, 3]."""
    upright = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    photo = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    steps, (width, height) = ABOUT["preprocessing"], photo.size
    if steps["kind"] == "crops":  # squares of half the width, side by side
        side = min(width // 2, height)
        lefts = starts(width, side, MOST_CROPS)
        tops = starts(height, side, MOST_CROPS // len(lefts))
        boxes = [(left, top, left + side, top + side) for top in tops for left in lefts]
        return np.array([photo.crop(box).resize((steps["size"],) * 2, Image.Resampling.BICUBIC) for box in boxes])
    views = steps.get("views") or [{"size": steps["size"], "share": 1, "mirrored": False}]
    side = max(view["size"] for view in views)
    pixels = np.zeros((len(views), side, side, 3), np.uint8)
    for square, view in zip(pixels, views, strict=True):
        size, left, top = view["size"], width * (1 - view["share"]) / 2, height * (1 - view["share"]) / 2
        part = photo.resize((size, size), Image.Resampling.BICUBIC, (left, top, width - left, height - top))
        square[:size, :size] = ImageOps.mirror(part) if view["mirrored"] else part
    return pixels


def rule(outputs: dict[str, Any], best: int) -> tuple[str, str, str, str]:
    """Return the status, its reason's code, the name that the key stands behind, and that name's rank."""
    rules, logits = ABOUT["thresholds"], outputs["logits"]

    def is_far(name: str) -> bool:
        limit = rules[f"max_{name}_distance"]
        return limit is not None and not outputs[f"{name}_distance"][0] <= limit  # NaN is far too

    def has_margin(members: list[int]) -> bool:
        return logits[best] - np.delete(logits, members).max() >= rules["min_margin"]

    if is_far("subject"):
        return "unknown", "other_subject", "", ""
    if is_far("conditions"):
        return "unsure", "other_conditions", "", ""
    confident = outputs["probabilities"][best] >= rules["min_confidence"]
    if confident and has_margin([best]):
        return "identified", "clear_match", ABOUT["labels"][best], "label"
    for column, taxon in enumerate(ABOUT["taxa"]):
        likely = outputs["taxon_probabilities"][column] >= rules["min_taxon_confidence"]
        if best in taxon["members"] and likely and has_margin(taxon["members"]):
            return "higher_taxon", f"{taxon['rank']}_only", taxon["name"], taxon["rank"]
    return "unsure", "weak_match" if confident else "low_confidence", "", ""


def answer(outputs: dict[str, Any] | None) -> dict[str, Any]:
    """Answer as fieldkey does, from the graph's outputs for one photo. None stands for a file that cannot be read."""
    rules, classes = ABOUT["thresholds"], ABOUT["profile"]["classes"]
    suspects = hazardous = [each for each in classes if each["hazard"]]
    status, reason_code, name, rank = "unreadable", "cut_off_or_damaged", "", ""
    candidates = {}
    if outputs:
        probabilities, order = outputs["probabilities"], np.argsort(-outputs["logits"], kind="stable").tolist()
        status, reason_code, name, rank = rule(outputs, order[0])
        possible = [i for i in order if i == order[0] or probabilities[i] >= rules["min_candidate"]]
        candidates = {classes[i]["label"]: round(float(probabilities[i]), 4) for i in possible}
        explained = any(each["label"] in candidates for each in hazardous)
        if name and (explained or outputs["hazard_probability"][0] < rules["min_hazard"]):
            suspects = [each for each in hazardous if each["label"] in candidates or each[rank] == name]
    notices = [
        ABOUT["profile"]["notice"],
        ABOUT["notices"]["no_novelty"] if rules["max_subject_distance"] is None else "",
        ABOUT["notices"]["own_species"] if hazardous else "",
    ]
    best_match = next(iter(candidates), "")
    return {
        "status": status,
        "answer": name,
        "rank": rank,
        "best_match": best_match,
        "confidence": candidates.get(best_match),
        "candidates": [{"label": label, "probability": value} for label, value in candidates.items()],
        "reason_code": reason_code,
        "hazard": "; ".join(dict.fromkeys(each["hazard"] for each in suspects)),
        "advice": list(dict.fromkeys(each["advice"] for each in suspects if each["advice"])),
        "notice": " ".join(filter(None, notices)),
    }


if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)
    session = onnxruntime.InferenceSession(HERE / "model.onnx", providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    for path in sys.argv[1:] or [str(HERE / ABOUT["checks"][0]["file"])]:
        outputs = None
        try:
            values = session.run(names, {"pixels": prepare(path)})
            outputs = {name: value[0] for name, value in zip(names, values, strict=True)}
        except OSError as error:
            print(f"{path} cannot be read: {error}", file=sys.stderr)
        print(json.dumps({"file": path} | answer(outputs)))
