"""For each framework, a model that makes the given tool calls in turn and then stops."""


def for_deepagents(*calls):
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    steps = [
        AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call{number}"}])
        for number, (name, args) in enumerate(calls)
    ]
    return Model(messages=iter([*steps, AIMessage("Done.")]))


def for_pydantic_ai(*calls):
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    parts = iter([*(ToolCallPart(name, args) for name, args in calls), TextPart("Done.")])
    return FunctionModel(lambda messages, info: ModelResponse(parts=[next(parts)]))


def for_openai_agents(*calls):
    """An argument may be a function of the last tool's output."""
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
    from openai.types.responses import ResponseCustomToolCall

    def step(call_id, name, args):
        if name == "apply_patch":
            kind = "custom_tool_call"
            return [ResponseCustomToolCall(type=kind, name=name, input=args, call_id=call_id)]
        if callable(args):
            return ModelStep.respond(lambda it: step(call_id, name, args(it.input[-1]["output"])))
        return [function_call(name, args, call_id=call_id)]

    steps = [step(f"call{number}", *call) for number, call in enumerate(calls)]
    return ScriptedModel([*steps, [assistant_message("Done.")]])
