import pytest
from langgraph.checkpoint.postgres import PostgresSaver

from tests.servers import postgresql


@pytest.fixture(scope="module")
def postgresql_url():
    with postgresql() as url:
        with PostgresSaver.from_conn_string(url) as saver:
            saver.setup()
        yield url
