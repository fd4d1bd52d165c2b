"""STORM's prompts as a small model is given them. The examples' lighthouse is made up."""

from agentgraphs.core.prompt.evidence import Evidence, as_data
from agentgraphs.core.prompt.template import Small
from agentgraphs.patterns.small import Wording, one_example


def _shown(*texts: str) -> str:
    return Evidence([(f"[{n}]", text) for n, text in enumerate(texts, 1)]).render(room=2000)


_TOPIC = "Skarv Lighthouse"
_TASK = "Write an article about Skarv Lighthouse."
_SOURCES = _shown(
    "Skarv Island: The island has 40 residents. Its lighthouse was automated in 1974.",
    "Skarv Lighthouse: Ida Brenn designed the granite tower, which was first lit in 1868.",
)

SMALL_STORM = Wording(
    planner=Small(
        system="Name the topic of the article that the task asks for, and two related topics.",
        examples=[{"task": _TASK, "reply": f"Topic: {_TOPIC}\nRelated: Lighthouses; Skarv Island"}],
    ),
    perspectives=Small(
        system="Choose editors for an article, each with a different interest in its topic. "
        "The related articles show what such an article covers. Write one editor on each line.",
        examples=one_example(
            related=as_data("Lighthouses > Lenses: Early towers burned oil"),
            topic=_TOPIC,
            count="2",
            reply="- An engineer, who asks how it works.\n- A historian, who asks who built it.",
        ),
    ),
    question=Small(
        system="You interview an expert for an article. Ask one short, new question that suits who "
        "you are and follows on from the answers so far. If you have no more, reply 'Done.'",
        examples=[
            {
                "topic": _TOPIC,
                "perspective": "A tourist, who asks what there is to know.",
                "conversation": "(none)",
                "reply": "What is Skarv Lighthouse known for?",
            },
            {
                "topic": _TOPIC,
                "perspective": "A historian, who asks about its past.",
                "conversation": as_data("Q: When was it built?\nA: In 1868, after a shipwreck."),
                "reply": "Which ship was wrecked near Skarv Lighthouse?",
            },
        ],
    ),
    queries=Small(
        system="Write search queries that would answer the question: a few keywords on each line.",
        examples=one_example(
            topic=_TOPIC,
            question="Who designed it, and when?",
            count="2",
            reply="- Skarv Lighthouse architect\n- Skarv Lighthouse year built",
        ),
    ),
    expert=Small(
        system="Answer the question in a few sentences, from the sources alone. "
        "If they do not answer it, say so.",
        examples=one_example(
            sources=_SOURCES,
            question="Who designed it, and what did it cost?",
            reply="Ida Brenn designed it. The sources do not give its cost.",
        ),
    ),
    outline=Small(
        system="Outline an encyclopedia article. Write only headings: ## for a section and ### "
        "for a part of it. Leave out the introduction and the references.",
        examples=one_example(
            task=_TASK,
            topic=_TOPIC,
            count="3",
            reply="## History\n## Design\n### Tower\n### Lamp\n## Tourism",
        ),
    ),
    revise=Small(
        system="Revise the outline of an article to fit what the interviews found. Add what it "
        "lacks and drop what they do not support. Write only headings: ## for a section and ### "
        "for a part.",
        examples=one_example(
            topic=_TOPIC,
            draft="## History\n## Tourism",
            conversation=as_data("Q: What happened there?\nA: Lit in 1868, it burned in 1931."),
            count="3",
            reply="## History\n## Fire of 1931",
        ),
    ),
    section=Small(
        system="Write one section of an article, using only facts from the sources. "
        "Keep to the section's headings. Write no list of references.",
        examples=[
            {
                "sources": _SOURCES,
                "task": _TASK,
                "outline": "## History",
                "reply": "The tower was designed by Ida Brenn [2]. It was first lit in 1868 [2]. "
                "The lighthouse was automated in 1974 [1].",
            },
            {
                "sources": _shown(
                    "Ell Ferry: The ferry crosses the Ell at Ostby. It takes 12 cars.",
                    "Ostby: A town on the Ell, known for its mill.",
                    "Ell Ferry fares: A crossing costs 3 crowns, and is free for cyclists.",
                ),
                "task": "Write an article about the Ell Ferry.",
                "outline": "## Service\n### Fares",
                "reply": "The ferry crosses the river at Ostby [1]. It has room for 12 cars [1].\n"
                "### Fares\nA crossing costs 3 crowns [3]. Cyclists travel free [3].",
            },
        ],
    ),
    lead=Small(
        system="Write the lead of an article: one paragraph that says what its subject is and "
        "sums up the text, using only facts from it.",
        examples=one_example(
            article=as_data(
                "## History\nIda Brenn designed it [1]. It was first lit in 1868 [1].\n"
                "## Design\nThe tower is of granite and 31 m high [2]."
            ),
            task=_TASK,
            reply="Skarv Lighthouse is a granite tower [2]. It was first lit in 1868 [1].",
        ),
    ),
)
