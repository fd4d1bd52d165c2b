import pytest

from agentgraphs.patterns.shared.bm25 import Index


def test_returns_only_matches_best_first():
    index = Index(["tide and wind", "bread", "tide tide tide", "wind"])
    assert index.top("tides", 10) == [2, 0]
    assert index.top("tides", 1) == [2]


def test_ties_go_to_the_earlier_text():
    assert Index(["same"] * 50).top("same", 3) == [0, 1, 2]


@pytest.mark.parametrize("texts", [[], [""], ["?!"], ["bread"]])
@pytest.mark.parametrize("query", ["tide", "", "..."])
def test_no_match_is_empty(texts, query):
    assert Index(texts).top(query, 3) == []


def test_stop_words_count_only_when_the_query_has_nothing_else():
    index = Index(["The Who", "a harbour"])
    assert index.top("who is the harbour", 3) == [1]
    assert index.top("the who", 3) == [0]


def test_finds_words_in_any_script():
    texts = {
        "zurich": "Zürich liegt am See",
        "STRASSE": "Die Straße",
        "москва": "Москва большая",
        "首都": "北京是中国的首都。",
        "猫": "我的猫很小",
        "タワー": "東京タワーは高い",
        "서울": "서울은 크다",
        "กรุงเทพ": "กรุงเทพเป็นเมืองหลวง",
        "दिल्ली": "दिल्ली बड़ा शहर है",
        "final": "the \N{LATIN SMALL LIGATURE FI}nal page",
        "gpu": "这个GPU快",
    }
    index = Index(texts.values())
    assert [index.top(query, 1) for query in texts] == [[i] for i in range(len(texts))]
