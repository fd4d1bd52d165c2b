"""Tables in CSV and Excel files: reading them as people save them, and writing them."""

from agentgraphs.tables.reading import describe_table, read_table
from agentgraphs.tables.writing import write_table

__all__ = ["describe_table", "read_table", "write_table"]
