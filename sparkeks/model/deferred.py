"""Stand-ins for settings whose value is a Pulumi Output, such as the id of a VPC that the same program creates.

The model stays plain data: it holds a token in the Output's place. The token travels through policies and manifests as
any text does, and `components.context.resolved` replaces it where the result becomes a resource's input.
"""

import re
from typing import Any

from pydantic import ValidatorFunctionWrapHandler, WrapValidator

# Longer than a bucket's name or a key's ARN, so that policies are measured against IAM's limits with room for either.
_LENGTH = 100
TOKEN = re.compile(r"<output (\d+)>_+\|")
_OUTPUTS: list[Any] = []


def is_output(value: Any) -> bool:
    """Recognize an Output by its class's name, since the model does not import Pulumi."""
    return any(kind.__name__ == "Output" and kind.__module__.startswith("pulumi.") for kind in type(value).__mro__)


def is_deferred(value: Any) -> bool:
    """Return whether the value, or anything in it, is not known yet."""
    return bool(TOKEN.search(repr(value)))


def outputs_in(text: str) -> dict[str, Any]:
    """Return the Output of each token in the text."""
    return {found[0]: _OUTPUTS[int(found[1])] for found in TOKEN.finditer(text)}


def _token(output: Any) -> str:
    index = next((index for index, known in enumerate(_OUTPUTS) if known is output), len(_OUTPUTS))
    _OUTPUTS[index : index + 1] = [output]
    return f"<output {index}>".ljust(_LENGTH, "_") + "|"


def _one(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    if is_output(value):
        return _token(value)
    return value if isinstance(value, str) and TOKEN.fullmatch(value) else validate(value)


# For a text field, or the items of a list. An Output in place of the whole list counts as one item.
OrOutput = WrapValidator(_one)
