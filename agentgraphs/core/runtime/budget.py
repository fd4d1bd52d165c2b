"""`Budget`, the limits on a turn, and `Meter`, which counts usage and enforces them."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from agentgraphs.core.state import Usage
from agentgraphs.core.usage import Tally, to_tally, to_usage, total
from agentgraphs.errors import ConfigError

DEFAULT_STEP_SECONDS = 300.0
_TOKENS = ("input_tokens", "output_tokens")


@dataclass(frozen=True)
class Budget:
    """Limits on one turn, nested graphs included.

    `model_calls`, `tool_calls` and `steps` are never exceeded. `tokens`, `cost_usd` and `seconds`
    are checked before each call. `step_seconds` is how long one tool call may take.
    """

    model_calls: int | None = None
    tool_calls: int | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    seconds: float | None = None
    step_seconds: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is None or (limit == 0 and name in ("tool_calls", "steps")):
                continue
            if isinstance(limit, bool) or not isinstance(limit, int | float) or not limit > 0:
                raise ConfigError(f"Budget({name}={limit!r}) must be a number above zero.")


def bounded(budget: Budget | None, default_model_calls: int) -> Budget:
    """The budget with a limit on model calls. Every loop calls a model, so every run then ends."""
    budget = budget or Budget()
    room_for_steps = max(budget.steps or 0, budget.tool_calls or 0)
    return replace(budget, model_calls=budget.model_calls or default_model_calls + room_for_steps)


class BudgetExceeded(Exception):
    """The budget refused a call. The graph catches this and answers from what it has."""


class Meter:
    """Counts what one graph, or one task within it, has used.

    Meters form a tree. Usage also counts in every ancestor, and must fit all their budgets. Each
    budget keeps back one model call, so that the graph can always write an answer.
    """

    _lock = threading.RLock()

    def __init__(self, budget: Budget | None = None, parent: "Meter | None" = None) -> None:
        self.budget = budget
        self.parent = parent
        self.exhausted = False
        self._question = ""
        self._started = time.monotonic()
        self._tally = Tally()
        self._reserved = Tally()
        self._graphs: dict[str, Meter] = {}

    def nested(self, turn_id: str, budget: Budget) -> "Meter":
        """The meter of a nested graph's turn. All the nodes of that turn get the same one."""
        return self._graphs.setdefault(turn_id, Meter(budget, self))

    @property
    def usage(self) -> Usage:
        """What has been counted here and in the meters below."""
        with self._lock:
            return to_usage(self._tally)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @seconds.setter
    def seconds(self, used: float) -> None:
        """The running time so far. Setting it lets a resumed run continue its clock."""
        self._started = time.monotonic() - used

    @property
    def step_seconds(self) -> float:
        """The time-out for one tool call: the strictest of the budgets that apply."""
        limits = [budget.step_seconds for _, budget in self._budgets() if budget.step_seconds]
        return min(limits, default=DEFAULT_STEP_SECONDS)

    def take(self, unit: str, role: str = "", *, final: bool = False) -> None:
        """Count a call or step, or raise `BudgetExceeded`.

        A `final` call may use the model call that is kept back for the answer.
        """
        with self._lock:
            if self.question:
                self.exhausted = True
                raise BudgetExceeded("The turn ended with a question for the user.")
            if refusal := self._refusal(unit, 1, final):
                refuser, limit = refusal
                for meter in self._lineage():
                    meter.exhausted = True
                    if meter is refuser:
                        break
                raise BudgetExceeded(f"The budget's limit on {limit} was reached.")
            self.add(Tally({(role, unit): 1}))

    def end_with(self, question: str) -> None:
        """End the turn with a question for the user, refusing every further call in the run."""
        *_, root = self._lineage()
        root._question = root._question or question

    @property
    def question(self) -> str:
        """The question given to `end_with` anywhere in the run, or ""."""
        return self.parent.question if self.parent else self._question

    def release(self, unit: str, role: str = "") -> None:
        """Undo `take` for a call that was not made."""
        self.add(Tally({(role, unit): -1}))

    def refund(self, usage: Usage) -> None:
        """Give back the tool calls and steps of work that will be done again, and count then."""
        self.add(Tally({("", "tool_calls"): -usage["tool_calls"], ("", "steps"): -usage["steps"]}))

    def has_room_for(self, **amounts: int) -> bool:
        """Whether these amounts fit, not counting the model call kept back for the answer."""
        with self._lock:
            return not any(self._refusal(*wanted, final=False) for wanted in amounts.items())

    @property
    def is_within_budget(self) -> bool:
        """Whether time, tokens and money remain, as well as a model call for the answer."""
        return self.has_room_for(model_calls=0)

    def add(self, used: Tally) -> None:
        """Count usage here and in every ancestor, without checking any limit."""
        with self._lock:
            for meter in self._lineage():
                meter._tally.update(used)

    def absorb(self, other: "Meter") -> None:
        """Move another meter's usage to this one, as when a prefetched read is claimed."""
        with self._lock:
            used = other._tally.copy()
            other.add(Tally({key: -amount for key, amount in used.items()}))
            self.add(used)

    def can_spare(self, units: Iterable[str], calls: int) -> bool:
        """Whether the budgets can afford `calls` speculative calls, which may be wasted.

        More than half of each limit must remain afterwards. Where the limit counts calls or steps,
        more than 25 of those must remain too.
        """
        with self._lock:
            for meter, budget in self._budgets():
                for unit in units:
                    if (limit := getattr(budget, unit)) is None:
                        continue
                    used = meter._total(*(_TOKENS if unit == "tokens" else [unit]))
                    is_count = unit not in ("tokens", "cost_usd")
                    # A call's tokens and cost are unknown until it ends, so assume the mean so far.
                    each = 1 if is_count else used / max(meter._total("model_calls"), 1)
                    if limit - used - calls * each <= max(limit / 2, 25 * is_count):
                        return False
            return True

    def restore(self, usage: Usage) -> None:
        """Count saved usage, from before a pause or a crash, unless it is counted already."""
        with self._lock:
            self._restore(to_tally(usage) - self._tally)

    @contextmanager
    def reserving(self, saved: Iterable[Usage]) -> Iterator[None]:
        """Reserve the usage of saved tasks, so that new calls cannot spend it on resume."""
        self._reserved = sum(map(to_tally, saved), Tally())
        yield
        with self._lock:  # Also count saved tasks that were never read back.
            self._restore(self._reserved)

    @property
    def clocks(self) -> list[float]:
        """The seconds used of each time limit that applies here, outermost first."""
        timed = [meter for meter, budget in self._budgets() if budget.seconds]
        return [meter.seconds for meter in reversed(timed)]

    def restore_clock(self, saved: Iterable[Sequence[float]]) -> None:
        """Continue from the latest of the saved `clocks`. Time spent paused is not counted."""
        if self.budget and self.budget.seconds:
            own = len(self.clocks) - 1
            used = [clocks[own] for clocks in saved if len(clocks) > own]
            self.seconds = max([self.seconds, *used])

    def _restore(self, used: Tally) -> None:
        self.add(used)
        for meter in self._lineage():
            meter._reserved = meter._reserved - used

    def _total(self, *units: str) -> float:
        return total(self._tally, *units) + total(self._reserved, *units)

    def _lineage(self) -> Iterator["Meter"]:
        meter: Meter | None = self
        while meter:
            yield meter
            meter = meter.parent

    def _budgets(self) -> Iterator[tuple["Meter", Budget]]:
        return ((meter, meter.budget) for meter in self._lineage() if meter.budget)

    def _refusal(self, unit: str, amount: int, final: bool) -> tuple["Meter", str] | None:
        """The meter and the name of the limit that refuse this amount, or None if it fits."""
        for meter, budget in self._budgets():
            kept_back = unit == "model_calls" and not final
            limit = getattr(budget, unit)
            if limit is not None and meter._total(unit) + amount + kept_back > limit:
                return meter, unit
            if not final and (spent := meter._spent_limit(budget)):
                return meter, spent
            final = False  # A nested graph's answer may not use the call that an outer one keeps.
        return None

    def _spent_limit(self, budget: Budget) -> str | None:
        if budget.cost_usd and self._total("unpriced"):
            raise ConfigError(
                "Budget(cost_usd=...) cannot be kept: the model's price is unknown, "
                "or it reports no tokens. Limit tokens or model_calls instead."
            )
        if budget.cost_usd and self._total("cost_usd") >= budget.cost_usd:
            return "cost_usd"
        if budget.tokens and self._total(*_TOKENS) >= budget.tokens:
            return "tokens"
        if budget.seconds and self.seconds >= budget.seconds:
            return "seconds"
        return None
