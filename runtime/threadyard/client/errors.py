"""The client's one error."""

import httpx


class ApiFailure(Exception):
    """The server refused, or could not be reached. With no answer, `status` and `code` are None."""

    def __init__(self, message: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        """What went wrong."""
        self.status = status
        """The HTTP status."""
        self.code = code
        """The API's error code, such as thread_not_found."""


def refusal(response: httpx.Response) -> ApiFailure:
    """The error for an answer that is not a success. A proxy's or a middleware's may have any body."""
    try:
        fault = response.json()["error"]
        return ApiFailure(fault["message"], response.status_code, fault["details"]["code"])
    except (ValueError, LookupError, TypeError):
        return ApiFailure(f"The server answered {response.status_code}: {response.text[:500]}", response.status_code)
