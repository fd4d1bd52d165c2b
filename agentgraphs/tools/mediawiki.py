"""Wikipedia, through the MediaWiki API: find pages, then the passages in them that matter."""

import os
import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any
from urllib.parse import quote, urljoin

import requests
from langchain_core.tools import BaseTool

from agentgraphs.core.runtime.options import at_least
from agentgraphs.errors import ToolError
from agentgraphs.patterns.shared.passages import (
    MAX_CHARACTERS,
    Passage,
    Ranking,
    clean_query,
    passage,
    shorten,
    split,
)
from agentgraphs.tools import services
from agentgraphs.tools.base import check_sizes, text_tool

_MAX_QUERY_CHARACTERS = 300  # the search engine refuses more
_HEADING = re.compile(r"^==+ (.+) ==+$", re.MULTILINE)
_BACK_MATTER = {"See also", "References", "Notes", "Further reading", "External links"}
_BUSY = {"ratelimited", "maxlag", "cirrussearch-too-busy-error", "cirrussearch-backend-error"}


def create_wikipedia(
    *,
    k: int = 3,
    passage_chars: int = MAX_CHARACTERS,
    pages: int = 2,
    name: str = "wikipedia",
    description: str = (
        "Searches Wikipedia by a name or a few keywords and returns the best passages."
    ),
) -> BaseTool:
    """Make a search that returns `k` passages of the best `pages`. Each page takes a request."""
    check_sizes(k, passage_chars)
    at_least(1, pages=pages)

    def search(query: str) -> list[Passage]:
        return _search(query, k, passage_chars, pages)

    return text_tool(
        search,
        name=name,
        parameter="query",
        role="search",
        description=description,
        open_world=True,
    )


def _search(query: str, k: int, size: int, pages: int) -> list[Passage]:
    query = shorten(clean_query(query), _MAX_QUERY_CHARACTERS)
    advice = "Set WIKIPEDIA_CONTACT to an email address or a URL."
    # Wikimedia allows 10 requests a minute with no contact, and 200 with one. A search makes 3.
    if_limited = "" if _contact() else f"With no contact, it allows 3 searches a minute. {advice}"
    with services.session_for("Wikipedia", if_refused=advice, if_limited=if_limited) as session:
        session.headers["User-Agent"] = _user_agent()
        hits = _ask(session, list="search", srsearch=query, srlimit=str(pages), srprop="")
        passages = [part for hit in hits["search"] for part in _page(session, hit["title"], size)]
    # The opening of the best page says what its subject is, whatever else was asked.
    opening, rest = passages[:1], passages[1:]
    return opening + Ranking(rest).top(query, k - 1)


def _page(session: requests.Session, title: str, size: int) -> Iterator[Passage]:
    reply = _ask(session, prop="extracts", explaintext="1", titles=title)
    text = "".join(page.get("extract", "") for page in reply["pages"].values())
    url = urljoin(_api_url(), "/wiki/" + _as_link(title))
    lead, *sections = _HEADING.split(text)
    for _, chunk in split(lead, size):
        yield passage(title, url, chunk)
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading not in _BACK_MATTER:
            for _, chunk in split(body, size):
                yield passage(f"{title} > {heading}", f"{url}#{_as_link(heading)}", chunk)


def _ask(session: requests.Session, **parameters: str) -> Any:
    parameters |= {"action": "query", "format": "json"}
    reply = session.get(_api_url(), params=parameters, timeout=services.TIMEOUT_SECONDS).json()
    # The API reports its own errors with HTTP 200.
    if error := reply.get("error"):
        if error["code"] in _BUSY:
            services.raise_unavailable("Wikipedia", error["info"])
        raise ToolError(f"Wikipedia refused the query: {error['info']}")
    return reply["query"]


def _api_url() -> str:
    return os.environ.get("WIKIPEDIA_API_URL") or "https://en.wikipedia.org/w/api.php"


def _contact() -> str:
    return " ".join(os.environ.get("WIKIPEDIA_CONTACT", "").split())


def _user_agent() -> str:
    """Wikimedia's policy asks for `client/version (contact) library/version`."""
    comment = quote(_contact(), safe=" @:/;,+=?&<>") or "Python library for LLM agents"
    return f"agentgraphs/{version('agentgraphs')} ({comment}) {requests.utils.default_user_agent()}"


def _as_link(name: str) -> str:
    return quote(name.replace(" ", "_"), safe="/:(),")


wikipedia = create_wikipedia()
