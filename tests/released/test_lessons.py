"""Reflexion reads the lessons that a release left in a store. `lessons.py` made them."""

import re

import pytest
from langgraph.store.memory import InMemoryStore

from tests.released.fixtures import recorded
from tests.released.lessons import try_twice

RELEASES = recorded("lessons")


@pytest.mark.parametrize("release", RELEASES)
def test_a_user_gets_their_own_lessons_in_order_and_a_new_one_replaces_the_oldest(release):
    store = InMemoryStore()
    for namespace, key, value in reversed(RELEASES[release]):
        store.put(tuple(namespace), key, value)

    def shown(user):
        return re.findall(r"LESSON-(\d)", try_twice(store, user, "LESSON-4").model.calls[0].text)

    assert shown("ada@example.com") == ["1", "2", "3"]
    assert shown("ada@example.com") == ["2", "3", "4"]
    assert shown("bob") == ["9"]
