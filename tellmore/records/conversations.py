"""Cells that hold a dialogue about the image: LLaVA's `conversations`, and the `messages` of chat templates."""

from typing import Any

_ANSWERING = ("gpt", "assistant")


def is_conversation(value: object) -> bool:
    turns = value if isinstance(value, list) else []
    return bool(turns) and all(isinstance(turn, dict) and turn.keys() & {"from", "role"} for turn in turns)


def first_answer(turns: Any) -> Any:
    """Later answers follow from the questions before them, and describe no image by themselves."""
    answer: dict[str, Any] = next((turn for turn in turns if turn.get("from", turn.get("role")) in _ANSWERING), {})
    content = answer.get("value", answer.get("content"))
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        return " ".join(part["text"] for part in content if isinstance(part.get("text"), str))
    return content
