"""What a replay came to, and how that differs from the run."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable
from typing import Any, Literal, get_args

from agentgraphs.core.text import as_text, shorten
from agentgraphs.errors import InputError
from agentgraphs.program.offline.playback import Call, Playback, as_call
from agentgraphs.program.replay import Round

Ignorable = Literal["answer", "assumed"]

_LISTED = 10
_LINE_CHARACTERS = 300


class Replay:
    """The result of `replay`. Print it for a report, or call `assert_same` in a test.

    Attributes:
        writes: The writes that the replay asks for, in order. Each has `tool`, `args`, `line`, and
            the `status` that it had in the run, or `planned` if the run did not make it.
        added: The writes that the run did not make.
        missing: The run's writes that the replay passes over.
        changed: Pairs of the run's write and the replay's, which gives the tool other arguments.
        reordered: Whether the writes that both make come in another order.
        changed_files: The names of the files that the replay and the run do not write alike.
        unrecorded: The call that stopped the replay because the run has no result for it, or None.
        assumed: The reads whose results were recorded after other writes than the replay's, and
            so might really be different.
        error: The last program's error, or None. `line` is where it was raised.
        answer: The value that the program gave to `answer`, or None.
        rounds: Each program with what it printed, as in a run's output.
    """

    def __init__(self, playback: Playback, original: Playback | None = None) -> None:
        """`original` is the playback of the run as it was, if the answers are to be compared."""
        self._recording, self._original = (recording := playback.recording), original
        self.writes, self.answer, self.rounds = playback.writes, playback.answer, playback.rounds
        self.unrecorded, self.assumed = playback.unrecorded, playback.assumed
        self.error, self.line = self.rounds[-1]["error"], self.rounds[-1]["line"]
        self.reordered = playback.matched != sorted(playback.matched)
        # Nothing is known of the writes that come after the place where a replay was stopped.
        reached = recording.writes[: playback.position if self.unrecorded else None]
        matched = set(playback.matched)
        self.added = playback.new_writes
        self.missing = [
            as_call(step, recording.results[step["id"]]["status"])
            for index, step in enumerate(reached)
            if index not in matched
        ]
        old, new = recording.written_files, playback.files
        self.changed_files: list[str] = []
        if old is not None and not self.unrecorded:
            self.changed_files = [name for name in old | new if old.get(name) != new.get(name)]
        self.changed: list[tuple[Call, Call]] = []
        self._pair_off(self._subject_of)
        self._pair_off(lambda call: call["tool"])

    def differences(self, ignore: Collection[Ignorable] = ()) -> list[str]:
        """Lines that say how the replay differs from the run. There are none if it is the same."""
        if isinstance(ignore, str) or not set(ignore) <= set(get_args(Ignorable)):
            raise InputError(f'ignore is a list of "answer", "assumed" or both, not {ignore!r}.')
        show, recorded = self._show, self._recording.rounds[-1]
        lines = [
            *_listed("Added", self.added, show),
            *_listed("Missing", self.missing, show),
            *_listed("Changed", self.changed, lambda pair: self._show_change(*pair)),
            *_listed("Changed file", self.changed_files, _brief),
            *(["The writes come in another order."] if self.reordered else []),
        ]
        if self.assumed and "assumed" not in ignore:
            more = f" and {len(self.assumed) - 1:,} more" if self.assumed[1:] else ""
            lines.append(
                f"Assumed: {show(self.assumed[0])}{more} got what the run read after other writes."
            )
        if call := self.unrecorded:
            return [*lines, f"Stopped: line {call['line']} has no recorded result: {show(call)}"]
        if _error_of(self.rounds[-1]) != _error_of(recorded):
            ending = (
                f"this error: {_brief(recorded['error'])}" if recorded["error"] else "no error."
            )
            lines.append(f"The run ended with {ending}")
        elif self._original and self.answer != self._original.answer and "answer" not in ignore:
            lines.append(f"The run's answer was: {_brief(self._original.answer)}")
        return lines

    def assert_same(self, ignore: Collection[Ignorable] = ()) -> None:
        """Raise AssertionError, with the report, unless the replay does what the run did.

        Args:
            ignore: "answer" accepts another answer, and "assumed" accepts the `assumed` reads.
        """
        if self.differences(ignore):
            raise AssertionError(self.report(ignore))

    def report(self, ignore: Collection[Ignorable] = ()) -> str:
        """The verdict, the differences, and the error or the answer."""
        differences, counts = self.differences(ignore), Counter(w["status"] for w in self.writes)
        verdict = "differs from" if differences else "is the same as"
        tally = ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "none"
        lines = [f"The replay {verdict} the run. Writes: {tally}.", *differences]
        if self.error:
            lines.append(
                f"Error{f' at line {self.line}' if self.line else ''}: {_brief(self.error)}"
            )
        elif self.answer is not None:
            lines.append(f"Answer: {_brief(self.answer)}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.report()

    def _pair_off(self, key: Callable[[Call], Hashable]) -> None:
        """Pair missing and added writes with equal keys as changed, if their numbers agree."""
        olds: dict[Hashable, deque[Call]] = defaultdict(deque)
        for call in self.missing:
            olds[key(call)].append(call)
        paired = {k for k, count in Counter(map(key, self.added)).items() if len(olds[k]) == count}
        self.changed += [
            (olds[key(new)].popleft(), new) for new in self.added if key(new) in paired
        ]
        self.added = [call for call in self.added if key(call) not in paired]
        self.missing = [call for call in self.missing if key(call) not in paired]

    def _subject_of(self, call: Call) -> Hashable:
        """A write's tool and its first argument, which usually says what is changed."""
        first = self._recording.functions.toolbox[call["tool"]].main_parameter
        return call["tool"], as_text(call["args"].get(first))

    def _show(self, call: Call) -> str:
        return _brief(self._recording.show(call["tool"], call["args"]))

    def _show_change(self, old: Call, new: Call) -> str:
        before, after = old["args"], new["args"]
        names = [name for name in before | after if before.get(name) != after.get(name)]
        was = (f"{n} was {before[n]!r}" if n in before else f"{n} was not given" for n in names)
        return f"{self._show(new)}, where {_brief(', '.join(was))}"


def _error_of(one: Round) -> str | None:
    """A round's error. Of a broken limit it is only the type, since the measurement varies."""
    return one["error"] and (one["error"].partition(":")[0] if "lost" in one else one["error"])


def _listed(title: str, items: list[Any], show: Callable[[Any], str]) -> list[str]:
    more = [f"{title}: {len(items) - _LISTED:,} more"] if items[_LISTED:] else []
    return [*(f"{title}: {show(item)}" for item in items[:_LISTED]), *more]


def _brief(value: Any) -> str:
    """One short line, with no character by which a result could control a terminal."""
    text = shorten(as_text(value), _LINE_CHARACTERS)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
