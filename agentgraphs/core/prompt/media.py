"""Images and files in prompts.

Each is replaced by a short label, so that prompts can be built, trimmed and passed on as plain
text, with no base64. Just before a call, `attach` adds the content that the labels stand for.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from agentgraphs.core.scoped import scoped

Block = dict[str, Any]
"""One of LangChain's standard content blocks."""

MAX_ATTACHMENTS = 20
"""The most attachments in one prompt, since providers limit them."""

_LABEL = re.compile(r"\[attachment (?P<key>[0-9a-f]{10}): (?P<kind>[\w.+/-]+)\]")
_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+);base64,([A-Za-z0-9+/]{200,}={0,2})")
# Matches a content block that a program has printed, or has put into a prompt for `llm`.
_PRINTED = re.compile(
    r"""\{[^{}]{0,300}?["'](?:base64|data(?=["']: ["'][\w+/]{200}))["']: """
    r"""["']([A-Za-z0-9+/=]++)["'][^{}]{0,300}\}"""
)
_MIME_TYPE = re.compile(r"""["'](?:mime|media)_type["']: ["']([\w.+/-]+)""")


@dataclass
class Attachments:
    """One node's attachments by label key, and notes on those that a model was not given."""

    blocks: dict[str, Block] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


_current: ContextVar[Attachments | None] = ContextVar("agentgraphs_attachments", default=None)


@contextmanager
def keeping_attachments() -> Iterator[Attachments]:
    """Collect a node's attachments. A nested graph shares them, as its task may quote a label."""
    kept = _current.get() or Attachments()
    with scoped(_current, kept):
        yield kept


def as_block(value: Any) -> Block | None:
    """The value as a standard block, if it is an image or a file."""
    match value:
        case {"type": "image_url", "image_url": {"url": str()}} | {
            "type": "image" | "document",
            "source": {"type": "base64", "media_type": str(), "data": str()}
            | {"type": "url", "url": str()},
        }:
            return as_block(HumanMessage([value]).content_blocks[0])
        case {"type": "image" | "audio" | "video" | "file" | "text-plain" as kind}:
            # MCP and LangChain's JavaScript clients name these fields differently.
            mime_type = value.get("mime_type") or value.get("mimeType")
            if mime_type and isinstance(data := value.get("base64") or value.get("data"), str):
                block = {"type": kind, "base64": data, "mime_type": mime_type}
                return block | ({"extras": {"filename": _name(value)}} if kind == "file" else {})
            is_plain = value.keys() <= {"type", "id", "url", "file_id", "mime_type", "extras"}
            if "base64" in value or (is_plain and value.keys() & {"url", "file_id"}):
                return {key: part for key, part in value.items() if key != "id"}
    return None


def _name(block: Block) -> str:
    """A file block's name, or a default, since OpenAI refuses a file with no name."""
    places = (block, block.get("extras"), block.get("metadata"))
    names = (place.get("filename") for place in places if isinstance(place, dict))
    return str(next(filter(None, names), "attachment"))


def media_in(message: BaseMessage) -> list[Block]:
    """The non-text blocks of a user's message that a model may see: those not marked untrusted.

    Unknown kinds stay, for `attach` to report.
    """
    return [b for b, is_marked in blocks_in(message) if b["type"] != "text" and not is_marked]


def blocks_in(message: BaseMessage) -> list[tuple[Block, bool]]:
    """Each block of a user's message, and whether it is marked untrusted."""
    if message.type != "human" or isinstance(message.content, str):
        return []
    return [(as_block(b) or dict(b), _is_marked(b)) for b in message.content_blocks]


def _is_marked(part: Any) -> bool:
    """Look at any depth, since LangChain moves and prefixes the keys that it does not know."""
    return isinstance(part, dict) and any(
        (str(key).endswith("untrusted") and value) or _is_marked(value)
        for key, value in part.items()
    )


def with_files(text: str, files: Sequence[Mapping[str, Any]]) -> Any:
    """A message's content: this text, and then a block for each file."""
    blocks = [
        {
            "type": "file",
            "mime_type": f["mime_type"],
            "base64": f["base64"],
            "extras": {"filename": f["name"]} | ({"untrusted": True} if f.get("untrusted") else {}),
        }
        for f in files
    ]
    return [{"type": "text", "text": text}, *blocks] if blocks else text


def label(block: Block) -> str:
    """The text that stands for a block. The block is kept, so that `attach` can find it."""
    key = hashlib.sha256(repr(sorted(block.items())).encode()).hexdigest()[:10]
    if kept := _current.get():
        kept.blocks[key] = block
    kind = re.sub(r"[^\w.+/-]", "_", str(block.get("mime_type") or block["type"]))
    return f"[attachment {key}: {kind}]"


def labelled(value: Any) -> Any:
    """The value, with a label in place of each image or file."""
    if block := as_block(value):
        # Keep the URL: even a model that cannot open it can pass it to a tool.
        url = block.get("url") or "data:"
        return label(block) if str(url).startswith("data:") else f"{label(block)} {url}"
    match value:
        case dict():
            return {key: labelled(inner) for key, inner in value.items()}
        case list():
            return list(map(labelled, value))
        case str() if "base64" in value:
            text = _DATA_URL.sub(lambda found: _label_data(found[1], found[2]), value)
            return _PRINTED.sub(_label_printed, text)
    return value


def _label_printed(found: re.Match[str]) -> str:
    mime_type = _MIME_TYPE.search(found[0])
    return _label_data(mime_type[1], found[1]) if mime_type else found[0]


def _label_data(mime_type: str, data: str) -> str:
    kind = mime_type.partition("/")[0]
    kind = kind if kind in ("image", "audio", "video") else "file"
    return str(labelled({"type": kind, "base64": data, "mime_type": mime_type}))


def takes(profile: Mapping[str, Any], block: Block) -> bool:
    """Whether a model with this profile says that it can read the block."""
    match block["type"]:
        case "image" if "url" in block and profile.get("image_url_inputs") is False:
            return False
        case "image" | "audio" | "video" as kind:
            return bool(profile.get(f"{kind}_inputs"))
        case "file" if block.get("mime_type") in (None, "application/pdf"):
            return bool(profile.get("pdf_inputs"))
    return False


def attach(
    messages: Sequence[BaseMessage], profile: Mapping[str, Any], role: str
) -> list[BaseMessage]:
    """Add the blocks that the messages' labels name. Any left out is replaced by a note."""
    kept = _current.get() or Attachments()
    inbound = [message.text for message in messages if message.type in ("human", "tool")]
    keys = dict.fromkeys(found["key"] for text in inbound for found in _LABEL.finditer(text))
    if not keys:
        return list(messages)
    readable = [key for key in keys if key in kept.blocks and takes(profile, kept.blocks[key])]
    sent = readable[-MAX_ATTACHMENTS:]
    due: dict[str, str] = {}
    shown: set[str] = set()

    def note(found: re.Match[str]) -> str:
        key, kind = found["key"], found["kind"]
        if key in sent:
            due[key] = found[0]
            return found[0]
        if key not in kept.blocks:
            return f"[An attachment ({kind}) of an earlier turn, which was not kept.]"
        why = "has too many" if key in readable else "does not take it"
        kept.left_out.append(f"An attachment ({kind}) was left out: the {role} model {why}.")
        return f"[An attachment ({kind}) was left out, so you cannot see it. Do not guess at it.]"

    def blocks() -> list[Any]:
        new = [key for key in due if key not in shown]
        shown.update(new)
        return [b for key in new for b in ({"type": "text", "text": due[key]}, kept.blocks[key])]

    result: list[BaseMessage] = []
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        if message.type not in ("human", "tool"):
            result.append(message)
            continue
        text = _LABEL.sub(note, message.text)
        extra = [] if following and following.type == "tool" else blocks()
        if extra and message.type == "human":
            result.append(HumanMessage([{"type": "text", "text": text}, *extra]))
            continue
        result.append(message.model_copy(update={"content": text}))
        # Some providers take only text from a tool, so send the attachments as a user's message. An
        # AI message goes first, since they also refuse a user's message right after a tool's.
        if extra:
            result += [AIMessage("I need the attachments."), HumanMessage(extra)]
    return result
