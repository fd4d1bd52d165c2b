"""The libraries of the `eval` extra, which are too heavy for the default install."""

from importlib.util import find_spec

from agentgraphs.errors import ConfigError


def require(module: str, purpose: str) -> None:
    if not find_spec(module):
        raise ConfigError(
            f"To {purpose}, install the 'eval' extra (in a clone: pip install '.[eval]')."
        )
