"""The reasoning that some open models write before their reply, in tags such as `<think>`."""

import re

from agentgraphs.core.prompt.markers import after_marker, find_markers

_NAME = r"(?:\w{1,12}:)?(?:think|thinking|thoughts?|reasoning|scratchpad)"
_OPENING = re.compile(rf"\s*+(?:<({_NAME})>|\[(think)\])", re.IGNORECASE)
_TAG = re.compile(rf"<(?P<closes>/?){_NAME}>|(?P<fence>^ {{0,3}}```)", re.IGNORECASE | re.MULTILINE)
_QUOTES = "`'\"\u2018\u2019\u201c\u201d\u300c\u300d"
_IN_A_SENTENCE = re.compile(r"[\w,:] \Z")
_NEW_LINE = re.compile(r" *+\r?\n\s*+\S")


def without_thinking(text: str) -> str:
    """The text after a model's reasoning, or "" if the reasoning is never closed."""
    start = _reply_start(text)
    return "" if start is None else text[start:].strip()


def is_still_thinking(text: str) -> bool:
    """Whether the text opens its reasoning and never closes it."""
    return _reply_start(text) is None


def has_thinking_tag(text: str) -> bool:
    """Whether the text has an opening or closing reasoning tag anywhere."""
    return any(not tag["fence"] for tag in _TAG.finditer(text))


def _reply_start(text: str) -> int | None:
    start = 0
    while opening := _OPENING.match(text, start):
        closer = re.compile(rf"</{opening[1]}>" if opening[1] else r"\[/think\]", re.IGNORECASE)
        ends = closer.finditer(text, opening.end())
        if not (end := next((end for end in ends if not _is_in_quotes(end)), None)):
            return None
        start = end.end()
    return start or _after_lone_closer(text)


def _after_lone_closer(text: str) -> int:
    """Where the reply starts after a lone closing tag, whose opener is in the chat template."""
    opened, fenced = 0, False
    for tag in _TAG.finditer(text):
        if tag["fence"]:
            fenced = not fenced
        elif _is_in_quotes(tag):
            continue
        elif not tag["closes"]:
            opened += 1
        elif opened:
            opened -= 1
        elif not _is_mentioned(tag):
            before, after = text[: tag.start()], text[tag.end() :]
            in_code = fenced and after.count("```") % 2
            return 0 if in_code or _is_content(before, after) else tag.end()
    return 0


def _is_in_quotes(tag: re.Match[str]) -> bool:
    before, after = tag.string[tag.start() - 1 : tag.start()], tag.string[tag.end() : tag.end() + 1]
    return bool(before and after) and before in _QUOTES and after in _QUOTES


def _is_mentioned(tag: re.Match[str]) -> bool:
    """Whether the tag is only mentioned in the middle of a sentence, and so ends nothing."""
    text, start, end = tag.string, tag.start(), tag.end()
    if not start:
        return text.startswith(" ", end)
    in_sentence = _IN_A_SENTENCE.search(text, max(start - 2, 0), start)
    return bool(in_sentence) and not _NEW_LINE.match(text, end)


def _is_content(before: str, after: str) -> bool:
    """Whether a closing tag is just text inside an argument or an answer."""
    for opener, closer in ("[]", "()", "{}"):
        if before.count(opener) > before.count(closer) and after.count(closer) > after.count(
            opener
        ):
            return True
    in_form = after_marker(before, "thought", "action", "answer") is not None
    has_begun = in_form and find_markers(before, "answer", "action input")
    return bool(has_begun) and after_marker(after, "thought", "action", "answer") is None
