"""The agent that asks a language model for a plan and then a candidate, and its chat client."""

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import Template
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from ...support.diagnostics import NmcError, UsageError
from ...support.plugins import require
from .search import ROUND, Agent, Candidate, Proposal, SearchState, Trial

Messages: TypeAlias = list[dict[str, str]]
_LONGEST_REPLY = 200_000
_PLAIN_HEADERS = "accept", "accept-encoding", "content-length", "content-type", "user-agent"

_KEPT_SHARE, _REPAIRS = 0.5, 1
_LONGEST_PROGRAM = 12_000
_BLOCK = re.compile(r"```[^\n`]*\n(.*?)(?:```|\Z)", re.DOTALL)
_IR = re.compile(r"^\s*(builtin\.module|module\b|func\.func|neuron\.network)", re.MULTILINE)


@dataclass(frozen=True)
class Endpoint:
    """Any server with OpenAI's chat API. There is no default: the user names one."""

    url: str
    models: Sequence[str]
    key_variable: str | None = None
    """The environment variable whose key is sent. Without one, only OpenAI gets a key: its own."""
    timeout: float = 120
    max_tokens: int = 2048


class NoAnswer(Exception):
    pass


def is_openai(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")


def key_for(endpoint: Endpoint) -> str | None:
    """The key to send to an endpoint, if any. Refuses an address or a key that is malformed."""
    try:
        parts = urlsplit(endpoint.url)
        is_url = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_url = False
    if not is_url:
        raise UsageError("expected --llm-url to be an address such as http://127.0.0.1:8000/v1")
    variable = endpoint.key_variable or ("OPENAI_API_KEY" if is_openai(endpoint.url) else None)
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        # The name is not repeated, since people give the key itself by mistake.
        name = "the variable that --llm-key-env names" if endpoint.key_variable else variable
        raise UsageError(f"{name} holds no key", hint="give the name of a variable that is set")
    return key


class Chat:
    """A client of OpenAI's chat API, which sends a key only to the server that it is meant for."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._openai, self._endpoint, self._model = require("openai", "tune"), endpoint, model
        self._key = key_for(endpoint)
        self._client = self._openai.OpenAI(
            base_url=endpoint.url,
            api_key=self._key or "none",
            timeout=endpoint.timeout,
            http_client=self._openai.DefaultHttpxClient(event_hooks={"request": [self._screen]}),
        )

    def _screen(self, request: Any) -> None:
        """Strip the headers that the client makes of OPENAI_* variables, unless it asks OpenAI."""
        if is_openai(str(request.url)):
            return
        # The client signs in with a URL's own user and password.
        allowed = "host", *_PLAIN_HEADERS, *(["authorization"] if request.url.userinfo else [])
        for name in set(request.headers).difference(allowed):
            del request.headers[name]
        # A redirected request comes here too.
        named = self._client.base_url
        if self._key and (request.url.scheme, request.url.netloc) == (named.scheme, named.netloc):
            request.headers.setdefault("authorization", f"Bearer {self._key}")

    def _without_key(self, text: str) -> str:
        """Hide the key, since a server may echo it and all that it says is logged."""
        return text.replace(self._key, "[key]") if self._key else text

    def ask(self, messages: Messages, seed: int) -> str:
        """The model's reply. The client itself tries again after a 429, a 5xx or a time-out."""
        try:
            answer = self._client.chat.completions.create(
                model=self._model,
                messages=messages,
                seed=seed,
                max_tokens=self._endpoint.max_tokens,
            )
            reply = answer.choices[0].message.content
        except self._openai.OpenAIError as error:
            if self._key is None and isinstance(error, self._openai.AuthenticationError):
                raise UsageError(
                    "the language model's server asks for a key, and none was sent",
                    hint="name the variable that holds it, as in --llm-key-env OPENAI_API_KEY",
                ) from None
            raise NoAnswer(self._without_key(f"{type(error).__name__}: {error}")[:400]) from None
        except (AttributeError, IndexError, TypeError, ValueError):
            raise NoAnswer("the server's answer is no chat completion") from None
        if not isinstance(reply, str) or not reply.strip():
            raise NoAnswer("the reply is empty")
        return self._without_key(reply)[:_LONGEST_REPLY]


def extract(reply: str, parent: Candidate) -> Candidate:
    """The last options and the last program in a reply, applied to `parent`."""
    reply = reply.rpartition("</think>")[2]
    blocks = _BLOCK.findall(reply)
    programs = [block for block in blocks if _IR.search(block)]
    others = [block for block in blocks if block not in programs]
    found = [_last_object(text) for text in (_BLOCK.sub("", reply), *others)]
    options = next((each for each in reversed(found) if each), found[0])
    if not options and not programs:
        raise NmcError("the reply holds neither a JSON object of options nor a program")
    merged = {key: x for key, x in {**parent.options, **options}.items() if x is not None}
    return Candidate(merged, programs[-1] if programs else parent.ir)


def _last_object(text: str) -> dict[str, Any]:
    """The last JSON object in a text, flattened. Comments and trailing commas are allowed."""
    for braces in reversed(re.findall(r"\{(?:[^{}]|\{[^{}]*\})*+\}", text)):
        plain = re.sub(r",\s*\}", "}", re.sub(r"(//|#).*", "", braces)).replace("'", '"')
        try:
            found: dict[str, Any] = json.loads(
                plain.replace("True", "true").replace("False", "false")
            )
        except ValueError:
            continue
        flat: dict[str, Any] = {}
        for key, value in found.items():
            inner: dict[str, Any] = value if isinstance(value, dict) else {"": value}  # pyright: ignore[reportUnknownVariableType]
            outer = "" if key in ("options", "schedule") else key
            flat |= {".".join(filter(None, (outer, name))): x for name, x in inner.items()}
        return flat
    return {}


@dataclass(frozen=True)
class PromptContext:
    """What the prompts tell of the problem."""

    prompt: Callable[[str], str]
    """The backend's file of a given name."""
    manifest: str
    ops: str
    program: str


class LanguageAgent(Agent):
    def __init__(self, endpoint: Endpoint, model: str, context: PromptContext) -> None:
        self.name, self._chat, self._context = model, Chat(endpoint, model), context

    def propose(self, state: SearchState, slots: Sequence[int]) -> Sequence[Proposal]:
        """A candidate that failed in the round before goes back to the model, once."""
        last = state.trials[1:][-ROUND:]
        failed = {
            slot: trial
            for slot, trial in enumerate(last)
            if trial.score is None and trial.proposal.candidate and trial.proposal.repairs is None
        }
        return [self._proposal(state, slot, failed.get(slot)) for slot in slots]

    def _proposal(self, state: SearchState, slot: int, failed: Trial | None) -> Proposal:
        rng, beam = state.generator(slot), state.beam
        parent = state.trials[failed.proposal.parent or 0] if failed else beam[slot % len(beam)]
        start, seed = state.candidate_of(parent), int(rng.integers(2**31))
        plan, repairs = failed and failed.proposal.plan, failed and failed.number
        menu = [entry for entry in state.space.menu if rng.random() < _KEPT_SHARE]
        fields = self._fields(state, parent, menu or state.space.menu)
        try:
            plan = plan or self._chat.ask([self._message("plan", fields)], seed)
            messages = [self._message("implement", fields | {"plan": plan})]
            if failed and (tried := failed.proposal.candidate):
                said = f"```json\n{json.dumps(tried.options)}\n```"
                said += f"\n```mlir\n{tried.ir}```" if tried.ir != start.ir else ""
                messages += self._correction(said, failed.outcome.error)
            return Proposal(
                self._answer(messages, state, start, seed), parent.number, plan, None, repairs
            )
        except UsageError:
            raise
        except (NoAnswer, NmcError) as error:
            text = error.message if isinstance(error, NmcError) else str(error)
            return Proposal(None, parent.number, plan, text, repairs)

    def _answer(
        self, messages: Messages, state: SearchState, start: Candidate, seed: int
    ) -> Candidate:
        known, left = [knob.option for knob in state.space.knobs], _REPAIRS
        while True:
            reply = self._chat.ask(messages, seed)
            try:
                candidate = extract(reply, start)
                for key, value in candidate.options.items():
                    if key not in known or not isinstance(value, int | str):
                        raise NmcError(f"cannot set '{key}' to {value!r}; the options are {known}")
                return candidate
            except NmcError as error:
                if not left:
                    raise
                messages, left = messages + self._correction(reply, error.message), left - 1

    def _message(self, name: str, fields: dict[str, str]) -> dict[str, str]:
        text = Template(self._context.prompt(name)).safe_substitute(fields)
        return {"role": "user", "content": text}

    def _correction(self, said: str, error: str | None) -> Messages:
        complaint = self._message("repair", {"error": error or ""})
        return [{"role": "assistant", "content": said}, complaint]

    def _fields(self, state: SearchState, trial: Trial, menu: Sequence[str]) -> dict[str, str]:
        context, candidate, line = self._context, state.candidate_of(trial), [trial]
        while (parent := line[0].proposal.parent) is not None:
            line.insert(0, state.trials[parent])
        program = candidate.ir or context.program
        return {
            "target": self._message("target", {"manifest": context.manifest})["content"].strip(),
            "ops": context.ops,
            "program": program if len(program) <= _LONGEST_PROGRAM else "// too long to edit",
            "schedule": json.dumps(candidate.options),
            "objective": state.objective,
            "ancestors": "\n".join(f"- {json.dumps(each.outcome.metrics)}" for each in line),
            "menu": "\n".join(f"- {entry}" for entry in menu),
            "knobs": "\n".join(
                f"- {knob.option}: {json.dumps(knob.choices)}" for knob in state.space.knobs
            ),
            "examples": context.prompt("examples"),
        }
