import csv
from pathlib import Path

import openpyxl
import pytest

from agentgraphs import ConfigError, InputError
from agentgraphs.evaluation import Report, evaluate, read_report
from agentgraphs.evaluation.statistics import estimate

VERSION_1 = Path(__file__).with_name("results_v1.jsonl")


def race(count, **right_on):
    """Each competitor is right on the question numbers that it is given."""
    patterns = {
        name: lambda question, right=right: "yes" if int(question) in right else "no"
        for name, right in right_on.items()
    }
    return evaluate([(n, "yes") for n in range(count)], patterns)


def test_a_version_1_file_is_still_read():
    report = read_report(VERSION_1)
    rewoo = report.summaries["rewoo"]
    assert report.scorers == ["number", "is_brief"]
    assert (rewoo.scores["number"].mean, rewoo.model_calls) == (0.5, 2.5)
    assert (rewoo.scores["is_brief"].mean, rewoo.failures) == (0.5, {"plan error": 1})
    assert {*report.records[0], "repeat"} == race(1, new=[]).records[0].keys()


def test_a_file_can_be_scored_anew_and_in_part():
    report = read_report(VERSION_1, scorers=["exact"], patterns=["react"], skip=1)
    assert [(r["pattern"], r["answer"], r["correct"]) for r in report.records] == [
        ("react", "4", True)
    ]
    with pytest.raises(InputError, match="no results of 'lats', only: react, rewoo"):
        read_report(VERSION_1, patterns=["lats"])


def test_joined_files_of_different_settings_are_refused(tmp_path):
    text = VERSION_1.read_text()
    (joined := tmp_path / "joined.jsonl").write_text(text + text.replace("Scripted", "Other"))
    with pytest.raises(ConfigError, match=r"before line 5, .* model was"):
        read_report(joined)


def test_the_bill_counts_a_cached_token_as_a_tenth_and_an_output_token_as_five(tmp_path):
    records = race(1, cached=[0], plain=[0]).records
    for record, cached in zip(records, (1000, 0), strict=True):
        record["usage"] |= {"input_tokens": 1100, "cached_tokens": cached, "output_tokens": 20}
    report = Report(records, ["contains"])
    figures = [(summary.cached_tokens, summary.bill) for summary in report.summaries.values()]
    assert figures == [(1000, 300), (0, 1200)]
    assert (report.comparisons[0].token_ratio, report.comparisons[0].bill_ratio) == (1, 0.25)
    assert "1,120 1,000 300" in " ".join(str(report).split())
    assert "0.25x" in str(report)
    report.export(sheet := tmp_path / "runs.csv")
    row = next(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    assert (row["cached_tokens"], row["bill"]) == ("1000", "300.0")


def test_intervals():
    wilson, graded = estimate([1] * 40 + [0] * 10), estimate([0.2, 0.8] * 50)
    assert (wilson.low, wilson.high) == pytest.approx((0.670, 0.888), abs=0.001)
    assert (graded.low, graded.high) == pytest.approx((0.441, 0.559), abs=0.01)
    assert estimate([0] * 5).high > 0.4


def test_pairs_are_tested_on_the_questions_where_they_differ():
    report = race(30, weak=range(10), strong=range(16))
    [pair] = report.comparisons
    assert (pair.wins, pair.losses, pair.p_value) == (0, 6, pytest.approx(2 / 2**6))
    assert "strong is more accurate than weak." in str(report)


def test_it_says_when_the_sample_cannot_tell():
    report = race(30, one=range(16), other=range(20, 30))
    assert "This sample cannot tell one and other apart" in str(report)


def test_more_pairs_need_more_evidence():
    pairs = race(30, weak=range(10), strong=range(16), middling=range(13)).comparisons
    assert (pairs[0].p_value, pairs[0].better) == (pytest.approx(3 * 2 / 2**6), None)


def test_graded_scores_are_compared_too():
    questions = [(n, "red fox") for n in range(8)]
    patterns = {"near": lambda _: "red hen", "far": lambda _: "red hen in mud"}
    [pair] = evaluate(questions, patterns, scorers="f1").comparisons
    assert (pair.better, pair.p_value) == ("near", pytest.approx(2 / 2**8))


def test_an_error_cannot_drive_the_terminal():
    def fails(question):
        raise ValueError("\x1b[2J [/bold]")

    assert r"ValueError: \x1b[2J [/bold]" in str(evaluate([("A?", "a")], [fails]))


def test_text_never_becomes_a_formula(tmp_path):
    report = evaluate([("=1+1", "007")], {"@me": lambda _: " -2\x07"})
    report.export(tmp_path / "a.xlsx")
    report.export(tmp_path / "a.csv")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2][:4]
    assert [cell.value for cell in cells] == ["@me", "=1+1", "007", r" -2\x07"]
    assert {cell.data_type for cell in cells} == {"s"}
    _, row = csv.reader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert row[:4] == ["'@me", "'=1+1", "007", r"' -2\x07"]


def test_the_plot_names_each_pattern(tmp_path):
    race(3, **{r"$\bad$": [0], "_plain": []}).plot(path := tmp_path / "plot.svg")
    assert all(text in path.read_text() for text in ("bad", "_plain (n=3)", "Median seconds"))


@pytest.mark.parametrize("newline", [b"\r", b"\r\n"])
def test_results_keep_every_line_whatever_ends_it(write, newline):
    resaved = write("results.jsonl", VERSION_1.read_bytes().replace(b"\n", newline))
    assert read_report(resaved).records == read_report(VERSION_1).records
