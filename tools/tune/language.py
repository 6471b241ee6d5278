"""The agent that asks a language model: first for a plan, and then to carry it out."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import Template
from typing import Any

from ...support.diagnostics import NmcError, UsageError
from .chat import Chat, Endpoint, Messages, NoAnswer
from .search import ROUND, Agent, Situation
from .trials import Candidate, Proposal, Trial

_KEPT_SHARE, _REPAIRS = 0.5, 1
_LONGEST_PROGRAM = 12_000
_BLOCK = re.compile(r"```[^\n`]*\n(.*?)(?:```|\Z)", re.DOTALL)
_IR = re.compile(r"^\s*(builtin\.module|module\b|func\.func|neuron\.network)", re.MULTILINE)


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
    """Models like comments and trailing commas, and they nest what should be flat."""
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
class Briefing:
    """What the prompts tell of the problem."""

    prompt: Callable[[str], str]
    """The backend's file of a given name."""
    manifest: str
    ops: str
    program: str


class LanguageAgent(Agent):
    def __init__(self, endpoint: Endpoint, model: str, briefing: Briefing) -> None:
        self.name, self._chat, self._briefing = model, Chat(endpoint, model), briefing

    def propose(self, situation: Situation, slots: Sequence[int]) -> Sequence[Proposal]:
        """A candidate that failed in the round before goes back to the model, once."""
        last = situation.trials[1:][-ROUND:]
        failed = {
            slot: trial
            for slot, trial in enumerate(last)
            if trial.score is None and trial.proposal.candidate and trial.proposal.repairs is None
        }
        return [self._proposal(situation, slot, failed.get(slot)) for slot in slots]

    def _proposal(self, situation: Situation, slot: int, failed: Trial | None) -> Proposal:
        rng, beam = situation.generator(slot), situation.beam
        parent = situation.trials[failed.proposal.parent or 0] if failed else beam[slot % len(beam)]
        start, seed = situation.candidate_of(parent), int(rng.integers(2**31))
        plan, repairs = failed and failed.proposal.plan, failed and failed.number
        menu = [entry for entry in situation.space.menu if rng.random() < _KEPT_SHARE]
        fields = self._fields(situation, parent, menu or situation.space.menu)
        try:
            plan = plan or self._chat.ask([self._message("plan", fields)], seed)
            messages = [self._message("implement", fields | {"plan": plan})]
            if failed and (tried := failed.proposal.candidate):
                said = f"```json\n{json.dumps(tried.options)}\n```"
                said += f"\n```mlir\n{tried.ir}```" if tried.ir != start.ir else ""
                messages += self._correction(said, failed.outcome.error)
            return Proposal(
                self._answer(messages, situation, start, seed), parent.number, plan, None, repairs
            )
        except UsageError:
            raise
        except (NoAnswer, NmcError) as error:
            text = error.message if isinstance(error, NmcError) else str(error)
            return Proposal(None, parent.number, plan, text, repairs)

    def _answer(
        self, messages: Messages, situation: Situation, start: Candidate, seed: int
    ) -> Candidate:
        known, left = [knob.option for knob in situation.space.knobs], _REPAIRS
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
        text = Template(self._briefing.prompt(name)).safe_substitute(fields)
        return {"role": "user", "content": text}

    def _correction(self, said: str, error: str | None) -> Messages:
        complaint = self._message("repair", {"error": error or ""})
        return [{"role": "assistant", "content": said}, complaint]

    def _fields(self, situation: Situation, trial: Trial, menu: Sequence[str]) -> dict[str, str]:
        briefing, candidate, line = self._briefing, situation.candidate_of(trial), [trial]
        while (parent := line[0].proposal.parent) is not None:
            line.insert(0, situation.trials[parent])
        program = candidate.ir or briefing.program
        return {
            "target": self._message("target", {"manifest": briefing.manifest})["content"].strip(),
            "ops": briefing.ops,
            "program": program if len(program) <= _LONGEST_PROGRAM else "// too long to edit",
            "schedule": json.dumps(candidate.options),
            "objective": situation.objective,
            "ancestors": "\n".join(f"- {json.dumps(each.outcome.metrics)}" for each in line),
            "menu": "\n".join(f"- {entry}" for entry in menu),
            "knobs": "\n".join(
                f"- {knob.option}: {json.dumps(knob.choices)}" for knob in situation.space.knobs
            ),
            "examples": briefing.prompt("examples"),
        }
