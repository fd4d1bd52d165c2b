"""Web search: Tavily if there is a key for it, else DuckDuckGo."""

import os

from langchain_core.tools import BaseTool

from agentgraphs.errors import ConfigError, ToolError
from agentgraphs.patterns.shared.passages import (
    MAX_CHARACTERS,
    Passage,
    clean_query,
    excerpt,
    passage,
    shorten,
)
from agentgraphs.tools import services
from agentgraphs.tools.base import check_sizes, text_tool

_MAX_RESULTS = 20  # Tavily refuses more
_MAX_QUERY_CHARACTERS = 400  # Tavily refuses more
_TOR_BROWSER = "socks5h://127.0.0.1:9150"  # what ddgs takes the proxy "tb" to mean


def create_web_search(
    *,
    k: int = 3,
    passage_chars: int = MAX_CHARACTERS,
    name: str = "web_search",
    description: str = "Searches the web and returns passages of the best pages.",
) -> BaseTool:
    """Make a web search that returns a passage of each of the `k` best pages."""
    check_sizes(k, passage_chars)
    if k > _MAX_RESULTS:
        raise ConfigError(f"k must be at most {_MAX_RESULTS}, not {k}.")

    def search(query: str) -> list[Passage]:
        query = shorten(clean_query(query), _MAX_QUERY_CHARACTERS)
        key = os.environ.get("TAVILY_API_KEY", "").strip()
        if key:
            return _tavily(query, key, k, passage_chars)
        return _duckduckgo(query, k, passage_chars)

    return text_tool(
        search,
        name=name,
        parameter="query",
        role="search",
        description=description,
        open_world=True,
    )


def _tavily(query: str, key: str, k: int, size: int) -> list[Passage]:
    import tavily  # type: ignore[import-untyped]

    # The HTTP library would quote such a key in its own error.
    if not (key.isascii() and key.isprintable()):
        raise ToolError("TAVILY_API_KEY holds characters that no key has. Set it again.")
    url = os.environ.get("TAVILY_API_BASE_URL", "").rstrip("/")
    with services.session_for("Tavily", if_refused="Check TAVILY_API_KEY.") as session:
        client = tavily.TavilyClient(key, api_base_url=url, session=session)
        try:
            reply = client.search(query, max_results=k, timeout=services.TIMEOUT_SECONDS)
        except tavily.errors.TimeoutError as error:
            services.raise_timed_out("Tavily", error)
        return [
            passage(
                hit.get("title") or hit["url"], hit["url"], excerpt(hit["content"], query, size)
            )
            for hit in reply["results"]
            if hit.get("content")
        ]


def _duckduckgo(query: str, k: int, size: int) -> list[Passage]:
    from ddgs.engines.duckduckgo import Duckduckgo
    from ddgs.exceptions import DDGSException, TimeoutException

    # `DDGS().text` would report a refusal as "No results found". The engine tells them apart.
    proxy = os.environ.get("DDGS_PROXY")
    proxy = _TOR_BROWSER if proxy == "tb" else proxy
    try:
        hits = Duckduckgo(proxy, services.TIMEOUT_SECONDS).search(query, region="wt-wt")
    except TimeoutException as error:
        services.raise_timed_out("DuckDuckGo", error)
    except DDGSException as error:
        services.raise_unavailable("DuckDuckGo", error)
    if hits is None:
        raise ToolError(
            "DuckDuckGo refused the search, as it does when asked often. "
            "Try again later, or set TAVILY_API_KEY."
        ) from ConnectionRefusedError()
    pages = {hit.href: hit for hit in hits if hit.href}
    return [passage(h.title, h.href, excerpt(h.body, query, size)) for h in [*pages.values()][:k]]


web_search = create_web_search()
