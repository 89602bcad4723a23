"""Glue's errors."""

from sparkeks.sandbox.cloud.api import AwsError, Json


def invalid_input(message: str) -> AwsError:
    return AwsError("InvalidInputException", message)


def entity_not_found(what: str) -> AwsError:
    return AwsError("EntityNotFoundException", f"{what} not found.")


def already_exists(what: str) -> AwsError:
    return AwsError("AlreadyExistsException", f"{what} already exists.")


def detail(error: AwsError) -> Json:
    """Return the error as a batch call reports it for one item."""
    return {"ErrorDetail": {"ErrorCode": error.code, "ErrorMessage": str(error)}}
