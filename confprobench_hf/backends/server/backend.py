"""The `openai` back end."""

from __future__ import annotations

import json
import logging
import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from confprobench_hf.backends.base import BackendSettings
from confprobench_hf.backends.server import preflight
from confprobench_hf.backends.server.body import Dialect, Messages, body, data_url, messages
from confprobench_hf.backends.server.client import Client
from confprobench_hf.backends.server.completion import Completion, label_logprobs
from confprobench_hf.backends.server.endpoint import Endpoint
from confprobench_hf.backends.server.estimate import LABEL_TOKENS, is_short, pictures_of, text_tokens
from confprobench_hf.backends.server.failures import Failure
from confprobench_hf.backends.server.pool import Job, as_ready
from confprobench_hf.errors import BackendError, InputError
from confprobench_hf.messages import Key, LabelRequest, Reply, Request, TextRequest
from confprobench_hf.schema import Picture
from confprobench_hf.thinking import visible

_log = logging.getLogger(__name__)


class ServerBackend:
    def __init__(self, settings: BackendSettings, endpoint: Endpoint) -> None:
        self._settings, self._endpoint, self._client = settings, endpoint, Client(settings, endpoint)
        self._dialect = Dialect(
            token_limit="max_completion_tokens" if endpoint.is_openai else "max_tokens",
            thinking_switch="reasoning_effort" if endpoint.is_hosted else "chat_template_kwargs",
        )
        self._answered: dict[Key, Reply] = {}
        self._reported: set[str] = set()

    def prepare(self, sample: Sequence[Request]) -> dict[str, Any]:
        """Send one of the run's requests, with an image if one has any. Its reply is kept for the run."""
        if not sample:
            return {}
        request = next(filter(pictures_of, sample), sample[0])
        turns = self._turns(request, {})
        try:
            completion = self._negotiate(request, turns)
        except Failure as failure:
            _log.warning("The server's features were not checked: the first request is too long (%s).", failure)
            return {"preflight": "too_long"}
        if is_short(request) and _label_mass(self._reply(request, completion)) < 0.5 and completion.cut_off:
            completion = self._let_finish(request, turns) or completion
        reply = self._answered[request.key] = self._reply(request, completion)
        self._check(request, completion, reply)
        return {
            "served_model": completion.model and self._endpoint.redact(completion.model),
            "images_seen": self._sees_images(request, turns, completion),
            **asdict(self._dialect),
            "thinks": completion.has_thought,
        }

    def answer(self, groups: Iterable[Sequence[Request]]) -> Iterator[Reply]:
        return as_ready(self._jobs(groups), self._settings.workers)

    def _jobs(self, groups: Iterable[Sequence[Request]]) -> Iterator[Job[Reply]]:
        for group in groups:
            urls: dict[Picture, str] = {}
            for request in group:
                ready = self._answered.pop(request.key, None)
                try:
                    turns = self._turns(request, urls)
                except InputError as error:
                    ready = Reply(request.key, "error", reason=str(error))
                yield partial(_given, ready) if ready else partial(self._ask, request, turns)

    def _turns(self, request: Request, urls: dict[Picture, str]) -> Messages:
        for picture in pictures_of(request):
            if picture not in urls:
                urls[picture] = data_url(picture, self._settings.max_image_size)
        return messages(request, urls)

    def _body(self, request: Request, turns: Messages, *, whole_budget: bool = False) -> dict[str, Any]:
        budget = request.decoding.max_tokens
        if is_short(request) and not (whole_budget or self._dialect.thinks):
            budget = min(budget, LABEL_TOKENS)
        return body(request, turns, budget, self._settings, self._dialect)

    def _ask(self, request: Request, turns: Messages, stop: threading.Event) -> Reply:
        try:
            completion = self._client.complete(self._body(request, turns), stop)
            # Some models think only about the harder questions.
            if is_short(request) and not self._dialect.thinks and completion.cut_off and completion.has_thought:
                longer = self._client.complete(self._body(request, turns, whole_budget=True), stop)
                completion = _with_cost_of(completion, longer)
        except Failure as failure:
            if error := preflight.stop_reason(failure, self._settings.model, self._endpoint):
                raise error from None
            if failure.kind not in self._reported:
                self._reported.add(failure.kind)
                _log.warning("A request for row %r failed (%s). The run goes on.", request.key.id, failure)
            return Reply(request.key, "too_long" if failure.kind == "too_long" else "error", reason=str(failure))
        return self._reply(request, completion)

    def _reply(self, request: Request, completion: Completion) -> Reply:
        thoughts = f"<think>{completion.thoughts}</think>" if completion.thoughts else ""
        reply = Reply(
            request.key,
            text=self._endpoint.redact(thoughts + completion.text),
            cut_off=completion.cut_off,
            prompt_tokens=completion.prompt_tokens,
            completion_tokens=completion.completion_tokens,
        )
        if isinstance(request, TextRequest):
            return reply
        logprobs, unseen = label_logprobs(completion, request.labels, request.marker)
        if request.marker is None:
            # Only a reply that ended before its answer began is cut off: the short budget is our own.
            has_begun = unseen is not None and (
                completion.has_thought or not self._thinks(request) or not reply.cut_off
            )
            reply = replace(reply, cut_off=completion.cut_off and not has_begun)
            logprobs = logprobs if has_begun else {}
        return replace(reply, logprobs=logprobs, unseen_mass=unseen)

    def _thinks(self, request: Request) -> bool:
        return self._dialect.thinks or bool(request.decoding.thinking)

    def _negotiate(self, request: Request, turns: Messages) -> Completion:
        """Raises `Failure` for a request that is too long, and `BackendError` for all else."""
        tried = {self._dialect}
        while True:
            sent = self._body(request, turns)
            try:
                return self._client.complete(sent, threading.Event(), is_preflight=True)
            except Failure as failure:
                if failure.kind == "too_long":
                    raise
                dialect = preflight.adapt(self._dialect, sent, failure)
                if dialect is None or dialect in tried:
                    raise preflight.explain(failure, sent, self._endpoint) from None
                self._dialect = dialect
                tried.add(dialect)

    def _let_finish(self, request: Request, turns: Messages) -> Completion | None:
        """A reply that starts with no label may be thinking, which some models only show by how it ends."""
        before = self._dialect
        self._dialect = replace(before, thinks=True)
        try:
            completion = self._negotiate(request, turns)
        except Failure:
            completion = None
        if completion and (completion.has_thought or not completion.text):
            return completion
        self._dialect = before
        return None

    def _check(self, request: Request, completion: Completion, reply: Reply) -> None:
        if request.decoding.thinking is False and completion.has_thought:
            raise BackendError(
                f"{self._settings.model!r} still thinks with --thinking off. Switch it off in this server's own way "
                "with --extra-body, or leave the option out."
            )
        if request.decoding.thinking and not completion.has_thought:
            _log.warning("The first reply shows no thinking, although --thinking is on.")
        if reply.cut_off:
            _log.warning("The first reply was cut off at %d tokens. Raise --max-tokens.", request.decoding.max_tokens)
        elif isinstance(request, LabelRequest) and _label_mass(reply) < 0.5:
            _log.warning(
                "The labels (%s) hold only %.0f%% of the first reply's probability; it began %r. Try --reasoning, "
                "--confidence verbal or another --prompt.",
                ", ".join(request.labels),
                100 * _label_mass(reply),
                (reply.text or "")[:40],
            )
        elif (
            isinstance(request, TextRequest)
            and request.format
            and self._dialect.json_schema
            and not _is_json(completion)
        ):
            _log.warning("The server ignored the JSON schema, so --constrain has no effect.")

    def _sees_images(self, request: Request, turns: Messages, completion: Completion) -> bool | None:
        """Some servers drop the images of a text-only model without a word. Then a second copy adds no tokens."""
        counted = completion.prompt_tokens
        if not pictures_of(request) or not counted:
            return None
        if not 0.6 * text_tokens(request) < counted < 1.5 * text_tokens(request) + 32:
            return counted > text_tokens(request) or None
        content = turns[-1]["content"]
        first = next(i for i, part in enumerate(content) if part["type"] == "image_url")
        doubled = [*turns[:-1], {"role": "user", "content": [*content[: first + 1], *content[first:]]}]
        probe = body(
            TextRequest(request.key, request.context, "", request.decoding), doubled, 1, self._settings, self._dialect
        )
        try:
            again = self._client.complete(probe, threading.Event(), is_preflight=True).prompt_tokens
        except Failure:
            return None
        if again == counted:
            _log.warning("The server seems to ignore images: one more adds no prompt tokens. Is the model text-only?")
        return again > counted if again else None


def _given(reply: Reply, stop: threading.Event) -> Reply:
    return reply


def _label_mass(reply: Reply) -> float:
    return sum(map(math.exp, (reply.logprobs or {}).values()))


def _with_cost_of(first: Completion, second: Completion) -> Completion:
    return replace(
        second,
        prompt_tokens=second.prompt_tokens and second.prompt_tokens + (first.prompt_tokens or 0),
        completion_tokens=second.completion_tokens and second.completion_tokens + (first.completion_tokens or 0),
    )


def _is_json(completion: Completion) -> bool:
    try:
        return isinstance(json.loads(visible(completion.text)), dict)
    except (ValueError, RecursionError):
        return False
