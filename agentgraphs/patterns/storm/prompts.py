"""STORM's questions to a model, and how each reply is read."""

import re
from functools import partial
from typing import Any

from agentgraphs.core.prompt.markers import without_markers
from agentgraphs.core.prompt.replies import read_lines, read_whole, whole_lines
from agentgraphs.core.prompt.template import Prompt
from agentgraphs.patterns.small.storm import SMALL_STORM
from agentgraphs.patterns.storm.article import until_loop, whole_sentences, without_citations
from agentgraphs.patterns.storm.outline import Heading, read_outline

_MAX_LINE = 200


def read_items(text: str) -> list[str]:
    """The distinct items of a list, without emphasis or quotes around them."""
    lines = read_lines(text.replace("**", ""))
    return list(dict.fromkeys(line.strip('"` ')[:_MAX_LINE] for line in lines))


def read_topics(text: str) -> tuple[str, list[str]]:
    """The article's topic, and related ones."""
    labelled = re.sub("[;\uff1b]", "\n", without_markers(text, r"(?:topic|related)[\w ]{0,10}"))
    topic, *related = read_items(re.sub(r"(?m)^ *+(?:[-*•]|\d+[.)]) ", "", labelled))
    if not (topic := without_citations(topic).strip("# ")):
        raise ValueError("Write 'Topic:' and a title.")
    return topic, related


def read_question(text: str) -> str:
    """The first question, or "" if the interviewer has no more."""
    if found := re.search(r"^.*?[?\uff1f]", text, re.MULTILINE):
        return re.sub(r"^[-*\s]*(?:\d+\.)?[*\s]*", "", without_markers(found[0], "q", "question"))
    if re.match(r"\W*(done|thank)", text, re.IGNORECASE):
        return ""
    # A short line may lack a question mark. A long one is likely an answer, not a question.
    if not text or len(text) > _MAX_LINE // 2:
        raise ValueError("Write one question, ending in a question mark.")
    return text


def outlining(prompt: Prompt[Any], topic: str) -> Prompt[list[Heading]]:
    return prompt.giving(partial(read_outline, topic=topic))


_CITE = "End each sentence with the number of its source, such as [1]."
"""It comes last in a prompt. In the system text, a small model forgets it."""

PLANNER = Prompt(
    "planner",
    system="Name the topic of the article that the task asks for, in the task's language, and "
    "two related topics to search for. Reply with two lines:\n"
    "Topic: its title\n"
    "Related: one; another",
    user="Task: {task}",
    output=read_topics,
    salvage=whole_lines,
)
PERSPECTIVES = Prompt(
    "perspectives",
    role="planner",
    system="Choose editors for an article, each with a different interest in its topic. The "
    "related articles show what there is to cover. Reply with one line for each editor: who "
    "they are, and what they ask about.",
    user="Related articles:\n{related}\nTopic: {topic}\nEditors wanted: {count}",
    output=read_items,
    salvage=whole_lines,
)
QUESTION = Prompt(
    "question",
    role="interviewer",
    system="You interview an expert for an article. Reply with one new question alone, which "
    "suits who you are and follows on from the answers so far. If you have no more, reply "
    "'Done.'",
    user="Topic: {topic}\nYou are: {perspective}\nSo far:\n{conversation}\nAsk your question.",
    output=read_question,
    salvage=whole_sentences,
)
QUERIES = Prompt(
    "queries",
    role="expert",
    system="Write search queries that would answer the question. Reply with the queries alone, "
    "a few keywords on each line.",
    user="Topic: {topic}\nQuestion: {question}\nQueries wanted: {count}",
    output=read_items,
    salvage=whole_lines,
)
EXPERT = Prompt(
    "expert",
    system="Answer the question from the sources alone, with the names, dates and figures that "
    "they give. Say what they do not answer.",
    user="Sources:\n{sources}\nQuestion: {question}",
    output=read_whole,
    salvage=whole_sentences,
)
OUTLINE: Prompt[Any] = Prompt(
    "outline",
    role="planner",
    system="Outline the article that the task asks for, in the task's language. Write only "
    "headings: ## for a section and ### for a part of it. Leave out the introduction and the "
    "references.",
    user="Task: {task}\nTopic: {topic}\nSections at most: {count}",
    salvage=whole_lines,
)
REVISE: Prompt[Any] = Prompt(
    "revise",
    role="planner",
    system="Revise the outline of an article to fit what the interviews found, in the outline's "
    "language. Add what it lacks and drop what they do not support. Write headings: ## for a "
    "section and ### for a part. End each section with one line of the interviews' facts that "
    "belong in it, in their words:\nFacts: one; another",
    user="Topic: {topic}\nOutline:\n{draft}\n"
    "Interviews:\n{conversation}\nSections at most: {count}",
    salvage=whole_lines,
)
SECTION = Prompt(
    "section",
    role="writer",
    system="Write one section of the article that the task asks for, in the task's language, "
    "and as full as the sources allow. Use only their facts, and keep to the section's "
    "headings: others write the rest. The article's sections, {count} in all, share any length "
    "that the task sets. Where sources disagree, say so. Write no list of references.",
    user=f"Sources:\n{{sources}}\nTask: {{task}}\nSection:\n{{outline}}\n{_CITE}",
    salvage=until_loop,
)
LEAD = Prompt(
    "lead",
    role="solver",
    system="Write the lead of the article that the task asks for, in the task's language: one "
    "paragraph that gives the main points of the text, using only facts from it.",
    user=f"Text:\n{{article}}\nTask: {{task}}\n{_CITE}",
    salvage=until_loop,
)

ALL = SMALL_STORM.apply(
    PLANNER, PERSPECTIVES, QUESTION, QUERIES, EXPERT, OUTLINE, REVISE, SECTION, LEAD
)
