"""An OpenAI-compatible endpoint. The key is removed from every reply and error."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import openai
from pydantic import BaseModel, Field, NonNegativeInt, SecretStr, ValidationError

from sketchfill.engine.errors import InputError, SketchFillError
from sketchfill.engine.settings.model import OPENAI, ModelSettings
from sketchfill.sketches.llm.calls import (
    LIMIT_REFUSED,
    ModelGoneError,
    ModelRole,
    Reply,
    Request,
    TransientError,
)

MAX_REPLY_LENGTH, MAX_ERROR_LENGTH = 60_000, 200
CONNECT_SECONDS, MAX_WAIT_SECONDS = 10, 60
BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
# A local server takes any key, such as "x". Hiding that would garble every reply.
MIN_SECRET_LENGTH = 8
# The names under which the limit on a reply is sent, in the order tried. Ollama heeds only the
# older name and ignores the other, OpenAI refuses both at once, and Mistral refuses the newer.
NEW_LIMIT, OLD_LIMIT = "max_completion_tokens", "max_tokens"
LIMIT_NAMES = ((NEW_LIMIT, OLD_LIMIT), (NEW_LIMIT,), (OLD_LIMIT,))
CONTEXT_ADVICE = "If its context is too small, enlarge it, or lower --sample-rows or --reply-tokens"


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None


class _Completion(BaseModel):
    """The SDK hands on whatever a server sends, so the part that is read is validated here."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Endpoint:
    def __init__(self, settings: ModelSettings, key: SecretStr) -> None:
        self._settings, self._key = settings, key.get_secret_value().strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("The model's key contains an invalid character. Set it again.")
        if not self._key and settings.endpoint.rstrip("/") == OPENAI:
            raise InputError(
                "OpenAI needs a key: set OPENAI_API_KEY. For another server, give --base-url."
            )
        self._limit_names = [*LIMIT_NAMES]
        seconds = settings.model_timeout
        self._client = openai.OpenAI(
            api_key=self._key or "none",
            base_url=settings.endpoint,
            timeout=openai.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS)),
            max_retries=0,
            # Rows go to the address that the run announced, and to no other.
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    def close(self) -> None:
        self._client.close()

    def send(self, request: Request, max_tokens: int) -> Reply:
        """Make one request, with no retry."""
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=str(self._settings.model),
                messages=[
                    {"role": "system", "content": request.instructions},
                    {"role": "user", "content": request.question},
                ],
                extra_body=dict.fromkeys(self._limit_names[0], max_tokens),
            )
            reply = _read(_Completion.model_validate_json(response.content))
        except openai.APITimeoutError:
            raise TransientError("it timed out") from None
        except openai.APIConnectionError as error:
            cause = self._quoted(error.__cause__ or error)
            raise TransientError(f"it cannot be reached: {cause}") from None
        except openai.APIStatusError as error:
            if fault := self._fault(error, request):
                raise fault from None
            if (
                request.role is ModelRole.GREETING
                and len(self._limit_names) > 1
                and _about_limit(error)
            ):
                del self._limit_names[0]
                return LIMIT_REFUSED
            return self._rejected(request, self._error_text(error), f". {CONTEXT_ADVICE}")
        except ValidationError:
            return self._rejected(request, "its answer is not a chat completion")
        return replace(reply, text=self._without_key(reply.text))

    def _fault(self, error: openai.APIStatusError, request: Request) -> SketchFillError | None:
        """What this status means for the run, unless it concerns only the one request."""
        status = error.status_code
        if status == HTTPStatus.PAYMENT_REQUIRED or "insufficient_quota" in (
            error.type,
            error.code,
        ):
            return ModelGoneError(f"the account has no credit left ({status})")
        if denial := self._denial(error):
            # Once the run is under way, the search's work is worth more than a clean stop.
            first = request.role is ModelRole.GREETING
            return InputError(f"{denial}.") if first else ModelGoneError(denial)
        if status in BUSY or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return TransientError(f"it answered {status}", _retry_after(error.response.headers))
        return None

    def _denial(self, error: openai.APIStatusError) -> str | None:
        """What is wrong with the key or the model's name, if that is what the status says."""
        status, model, address = error.status_code, self._settings.model, self._settings.endpoint
        if status == HTTPStatus.UNAUTHORIZED:
            # Servers quote part of a wrong key, so their words are left out.
            block = self._settings.key_block
            source = f"the Secret block {block!r}" if block else "OPENAI_API_KEY"
            return f"{address} refused the key (401). Check {source}"
        if status == HTTPStatus.FORBIDDEN:
            return f"{address} does not let this key use the model {model!r} (403)"
        if status == HTTPStatus.NOT_FOUND:
            return (
                f"{address} has no model {model!r}: {self._error_text(error)}. "
                "Check the name, and the base URL, which usually ends in /v1"
            )
        return None

    def _rejected(self, request: Request, why: str, advice: str = "") -> Reply:
        """The error for a refused request. If that was the first call, the settings are wrong."""
        if request.role is ModelRole.GREETING:
            model, address = self._settings.model, self._settings.endpoint
            raise InputError(f"The model {model!r} at {address} cannot be used: {why}.") from None
        return Reply(fault=f"the endpoint gave no reply: {why}{advice}", fixable=True)

    def _error_text(self, error: openai.APIStatusError) -> str:
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        return f"it answered {error.status_code}" + (f", {self._quoted(said)}" if said else "")

    def _quoted(self, said: object) -> str:
        return repr(" ".join(self._without_key(str(said)).split())[:MAX_ERROR_LENGTH])

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= MIN_SECRET_LENGTH else text


def _read(completion: _Completion) -> Reply:
    choice, usage = completion.choices[0], completion.usage or _Usage()
    text, fault = choice.message.content or choice.message.refusal or "", None
    cut_off = choice.finish_reason in ("length", "model_length")
    if choice.message.refusal or choice.finish_reason == "content_filter":
        fault = "the model refused to answer"
    elif cut_off:
        fault = "the model's reply was cut off. Raise --reply-tokens, or the server's context size"
    elif len(text) > MAX_REPLY_LENGTH:
        fault = f"the model's reply was cut off at {MAX_REPLY_LENGTH:,} characters"
    elif not text.strip():
        fault = "the model's reply was empty"
    return Reply(
        text[:MAX_REPLY_LENGTH], fault, usage.prompt_tokens, usage.completion_tokens, cut_off
    )


def _about_limit(error: openai.APIStatusError) -> bool:
    named = NEW_LIMIT in str(error) or OLD_LIMIT in str(error)
    return named or error.status_code == HTTPStatus.UNPROCESSABLE_ENTITY


def _retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that the server asks us to wait. It may give milliseconds, seconds or a date."""
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for read in readings:
        with suppress(KeyError, ValueError, OverflowError):
            if (seconds := read()) >= 0:
                return min(seconds, MAX_WAIT_SECONDS)
    return 0
