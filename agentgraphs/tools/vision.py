"""Experts on pictures, from Hugging Face. They need the `vision` extra, and no torchvision."""

import functools
import importlib
import importlib.util
import io
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from agentgraphs.errors import ConfigError, ToolError
from agentgraphs.patterns.hugginggpt.experts import Expert

if TYPE_CHECKING:
    from PIL.Image import Image

__all__ = ["vision_experts"]

# Not every format that Pillow knows: it hands some of them to other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")
_COLOURS = ("#d7191c", "#1a66c2", "#1a8641", "#8e3bb5", "#c75b00", "#00808a")
_LABELS = 3
_CAPTION_TOKENS = 32
_loading = threading.Lock()  # transformers cannot be imported, or load, in two threads at once.


# A detector's whole result is passed on, of which these name only the part that is needed.
_with_other_keys = with_config(ConfigDict(extra="allow"))


@_with_other_keys
class Found(TypedDict):
    """An object, with its box as left, top, right and bottom in pixels."""

    label: str
    box: tuple[int, int, int, int]


@_with_other_keys
class Boxes(TypedDict):
    objects: list[Found]


def vision_experts(
    *,
    detector: str | None = "facebook/detr-resnet-50",
    classifier: str | None = "google/vit-base-patch16-224",
    captioner: str | None = "nlpconnect/vit-gpt2-image-captioning",
    threshold: float = 0.9,
) -> list[Expert]:
    """Experts that classify and caption a picture, find its objects and draw their boxes.

    Each model is a name on the Hub or a folder, loaded at its first use; None leaves it out.
    An object counts if the detector's score for it is above `threshold`.
    """
    if missing := [n for n in ("PIL", "torch", "transformers") if not importlib.util.find_spec(n)]:
        raise ConfigError(
            f"The vision experts need {', '.join(missing)}. Install the extra: "
            "pip install '.[vision]'"
        )
    if not isinstance(threshold, int | float) or not 0 <= threshold <= 1:
        raise ConfigError(f"threshold must be a number from 0 to 1, not {threshold!r}.")

    def classify_image(image: Path) -> list[dict[str, Any]]:
        """Describe what a picture mainly shows."""
        picture = _open(image)
        guesses = _load(_classifier, classifier)(picture, top_k=_LABELS)
        return [{"label": guess["label"], "score": round(guess["score"], 2)} for guess in guesses]

    def caption_image(image: Path) -> str:
        """Write a caption for a picture."""
        picture = _open(image)
        return str(_load(_captioner, captioner)(picture))

    def detect_objects(image: Path) -> dict[str, Any]:
        """Find and count the objects in a picture."""
        picture = _open(image)
        objects = [
            {"label": hit["label"], "score": round(hit["score"], 2), "box": [*hit["box"].values()]}
            for hit in _load(_detector, detector)(picture, threshold=threshold)
        ]
        counts = Counter(found["label"] for found in objects)
        return {"total": len(objects), "counts": dict(counts), "objects": objects}

    takes = {"image": "image"}
    boxes = takes | {"boxes": "boxes"}
    experts = [
        (classifier, Expert(classify_image, kind="image_classification", takes=takes)),
        (detector, Expert(detect_objects, kind="object_detection", takes=takes, gives="boxes")),
        (captioner, Expert(caption_image, kind="image_captioning", takes=takes)),
        (detector, Expert(draw_boxes, kind="draw_boxes", takes=boxes, gives="image/png")),
    ]
    for _, expert in experts:
        expert.metadata = {"read_only": True}
    return [expert for model, expert in experts if model]


def draw_boxes(image: Path, boxes: Boxes) -> bytes:
    """Draw boxes around the objects in a picture."""
    from PIL import ImageDraw

    picture = _open(image)
    draw, size = ImageDraw.Draw(picture), max(12, max(picture.size) // 40)
    labels = list(dict.fromkeys(found["label"] for found in boxes["objects"]))
    for found in boxes["objects"]:
        label, (left, top, *_) = found["label"], found["box"]
        colour = _COLOURS[labels.index(label) % len(_COLOURS)]
        draw.rectangle(found["box"], outline=colour, width=size // 5)
        corner = max(left, 0) + size // 5, max(top, 0) + size // 5
        draw.rectangle(draw.textbbox(corner, label, font_size=size, stroke_width=2), fill=colour)
        draw.text(corner, label, fill="white", font_size=size)
    picture.save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def _open(path: Path) -> "Image":
    """The picture in RGB, and upright: cameras store it as the sensor lay."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=_FORMATS) as stored:
            return ImageOps.exif_transpose(stored).convert("RGB")
    except Image.DecompressionBombError as error:
        raise ToolError("The picture has too many pixels. Scale it down.") from error
    except OSError as error:
        raise ToolError(f"The file is damaged, or is not one of: {', '.join(_FORMATS)}.") from error


def _load(build: Callable[[Any, str], Any], name: str | None) -> Any:
    with _loading:
        try:
            return _built(build, name)
        except OSError as error:
            raise ToolError(f"The model {name} could not be downloaded or read.") from error


@functools.cache
def _built(build: Callable[[Any, str], Any], name: str) -> Any:
    # By name, so that the types check alike with and without the extra.
    return build(importlib.import_module("transformers"), name)


def _processor(hub: Any, name: str) -> Any:
    return hub.AutoImageProcessor.from_pretrained(name, backend="pil")


def _classifier(hub: Any, name: str) -> Any:
    return hub.pipeline("image-classification", name, image_processor=_processor(hub, name))


def _detector(hub: Any, name: str) -> Any:
    config, renames = hub.AutoConfig.from_pretrained(name), None
    backbone = getattr(config, "backbone_config", None)
    # DETR's ResNet-50 is stored for timm, which needs torchvision. transformers has the same net.
    if getattr(backbone, "backbone", None) == "resnet50" and not config.dilation:
        config.backbone_config = hub.ResNetConfig(out_indices=[1, 2, 3, 4])
        renames = _resnet_names()
    model = hub.AutoModelForObjectDetection.from_pretrained(
        name, config=config, key_mapping=renames
    )
    return hub.pipeline("object-detection", model, image_processor=_processor(hub, name))


def _resnet_names() -> dict[str, str]:
    """From timm's names for the weights of a ResNet to those of transformers."""
    parts = {"downsample.0": "shortcut.convolution", "downsample.1": "shortcut.normalization"}
    for n in range(3):
        parts[f"conv{n + 1}"] = f"layer.{n}.convolution"
        parts[f"bn{n + 1}"] = f"layer.{n}.normalization"
    return {
        r"model\.conv1\.": "model.embedder.embedder.convolution.",
        r"model\.bn1\.": "model.embedder.embedder.normalization.",
    } | {
        rf"layer{stage + 1}\.(\d+)\.{old}": rf"encoder.stages.{stage}.layers.\1.{new}"
        for stage in range(4)
        for old, new in parts.items()
    }


def _captioner(hub: Any, name: str) -> Callable[["Image"], str]:
    model = hub.VisionEncoderDecoderModel.from_pretrained(name)
    processor, tokenizer = _processor(hub, name), hub.AutoTokenizer.from_pretrained(name)

    def caption(picture: "Image") -> str:
        pixels = processor(images=picture, return_tensors="pt").pixel_values
        [tokens] = model.generate(pixels, max_new_tokens=_CAPTION_TOKENS)
        return str(tokenizer.decode(tokens, skip_special_tokens=True)).strip()

    return caption
