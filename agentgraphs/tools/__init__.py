"""Ready tools. Importing them needs no key, network or client library."""

from agentgraphs.tools.arithmetic import calculator
from agentgraphs.tools.documents import document_search
from agentgraphs.tools.mediawiki import wikipedia
from agentgraphs.tools.web import web_search

__all__ = ["calculator", "document_search", "web_search", "wikipedia"]
