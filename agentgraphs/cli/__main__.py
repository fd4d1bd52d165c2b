"""`python -m agentgraphs.cli`."""

from agentgraphs.cli import main

raise SystemExit(main())
