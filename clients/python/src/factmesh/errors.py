"""What a call can raise. The daemon's codes are listed in docs/http.md."""

from .models import Claim, Problem


class FactmeshError(Exception):
    """The base of every error here. Nothing was written, unless it is an OutcomeUnknown."""

    def __init__(self, problem: Problem | str) -> None:
        super().__init__(problem)
        #: The daemon's reply. If there was none, its status is 0.
        self.problem = Problem(detail=problem) if isinstance(problem, str) else problem

    def __str__(self) -> str:
        return self.problem.detail

    @property
    def code(self) -> str:
        """The exact kind of refusal, such as "append_only"."""
        return self.problem.code


class Unauthenticated(FactmeshError):
    """The token is missing, unknown, revoked or expired."""


class PermissionDenied(FactmeshError):
    """The agent or its token lacks the right, or a rule of the namespace forbids it."""


class NotFound(FactmeshError):
    """There is no such agent or route."""


class WrongState(FactmeshError):
    """The call does not fit what is there now."""


class StaleVersion(WrongState):
    """The slot is no longer at `if_version`."""

    @property
    def version(self) -> str | None:
        """The slot's version now."""
        return self.problem.version

    @property
    def current(self) -> Claim | None:
        """The claim that stands now."""
        return self.problem.current


class CursorLost(FactmeshError):
    """A watch's cursor is another peer's, or the log was restored. Watch from "start"."""


class InvalidInput(FactmeshError, ValueError):
    """An argument is wrong."""

    @property
    def field(self) -> str | None:
        """The field at fault."""
        return self.problem.field


class TooLarge(InvalidInput):
    """An argument is past a limit."""


class Unavailable(FactmeshError):
    """The daemon is not there, or cannot do this now. The call may be repeated."""


class OutcomeUnknown(FactmeshError):
    """The write may stand. Repeating it is safe if it had an `idempotency_key`."""


class NotReplicated(OutcomeUnknown):
    """The write `problem.id` is on the daemon's disk, but too few peers confirmed it in time."""


class IncompleteWarning(UserWarning):
    """A read may lack some writes, because a content key has not reached the peer yet."""


_BY_CODE = {"stale_version": StaleVersion, "not_replicated": NotReplicated}
_BY_STATUS = {
    401: Unauthenticated,
    403: PermissionDenied,
    404: NotFound,
    409: WrongState,
    410: CursorLost,
    413: TooLarge,
    422: InvalidInput,
    429: Unavailable,
    431: TooLarge,
    500: OutcomeUnknown,
    502: OutcomeUnknown,
    503: Unavailable,
    504: OutcomeUnknown,
    507: Unavailable,
}


def for_problem(problem: Problem) -> FactmeshError:
    """Return the error that a problem stands for."""
    kind = _BY_CODE.get(problem.code) or _BY_STATUS.get(problem.status, FactmeshError)
    return kind(problem)
