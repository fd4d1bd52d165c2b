"""Adding middleware to a graph's setup. Only a graph that has some imports this package."""

from agentgraphs.core.middleware.builtin import emulates
from agentgraphs.core.middleware.guards import check_call, make_offer, note_result
from agentgraphs.core.middleware.model_calls import call_model
from agentgraphs.core.middleware.offers import GuardState
from agentgraphs.core.middleware.stack import Stack
from agentgraphs.core.middleware.tool_calls import as_gate, call_through_hooks, describe_call
from agentgraphs.core.middleware.turns import close_turn, open_turn
from agentgraphs.core.runtime.hooks import CallStyle, Hooks
from agentgraphs.core.runtime.options import Options


def hooks_for(options: Options, style: CallStyle | None = None) -> tuple[Hooks, Options]:
    """The hooks, and the options with the middleware's limits added."""
    stack = Stack(options["middleware"] or (), style)
    return hooks_of(stack), options | {"budget": stack.limit(options.get("budget"))}


def hooks_of(stack: Stack) -> Hooks:
    """The functions by which the core calls this middleware."""
    around_model = (stack.before_model, stack.wrap_model_call, stack.after_model)
    return Hooks(
        stack,
        model_call=call_model if any(around_model) else None,
        tool_call=call_through_hooks if stack.wrap_tool_call else None,
        check_call=check_call if stack.may_stop_calls else None,
        make_offer=make_offer if stack.may_stop_calls else None,
        note_result=note_result if stack.after_model else None,
        open_turn=open_turn,
        close_turn=close_turn,
        tools=stack.tools,
        state_schemas=[*stack.state_schemas, *([GuardState] if stack.may_stop_calls else [])],
        gates=[(name, as_gate(when)) for name, when in stack.gated],
        decisions=stack.decisions,
        describe_call=describe_call,
        is_emulated=lambda tool: any(emulates(one, tool) for one in stack.all),
        sees_calls=bool(stack.after_model),
        may_change_replies=stack.may_change_replies,
        may_change_answer=bool(stack.output_checks or stack.after_agent),
    )
