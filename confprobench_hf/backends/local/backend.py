"""Feeding a loaded model: prepare ahead, batch by tokens, and keep a bad row from stopping the run."""

from __future__ import annotations

import gc
import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image

from confprobench_hf import images
from confprobench_hf.backends.local import answering, tags
from confprobench_hf.backends.local.answering import Job
from confprobench_hf.backends.local.chat import Chat, pictures
from confprobench_hf.backends.local.check import choose_path
from confprobench_hf.backends.local.checkpoint import context_length, describe
from confprobench_hf.backends.local.devices import is_out_of_memory
from confprobench_hf.backends.local.encoder import Encoder
from confprobench_hf.backends.local.forward import Forward
from confprobench_hf.backends.local.prompts import Prompt
from confprobench_hf.backends.local.readers import READERS, PlainReader, Reader
from confprobench_hf.backends.local.streams import single_core_threads
from confprobench_hf.backends.local.writing import Vocabulary
from confprobench_hf.errors import BackendError
from confprobench_hf.messages import Context, Key, LabelRequest, Reply, Request, TextRequest
from confprobench_hf.schema import Picture

logger = logging.getLogger(__name__)

_BATCH_TOKENS = 8192
_SMALLEST_BATCH = 64
_EXPECTED_REPLY = 128
_LABEL_ROOM = 4
_CACHE_WIDTH = 8
_GROUPS_AHEAD = 2
_PROBE_TOKENS = 256
_PROBE_IMAGE = 64


class LocalBackend:
    """A `transformers` model as a judge."""

    def __init__(
        self, model: Any, chat: Chat, *, max_image_size: int | None = None, batch_tokens: int | None = None
    ) -> None:
        self.model = model
        self.chat = chat
        self.path: str | None = None
        """`packed`, `cache` or `plain`, once `prepare` has chosen."""
        self.batch_tokens = batch_tokens or _BATCH_TOKENS
        self._forward = Forward(model)
        # A CPU gains nothing from larger batches, and a group on its own gives the same bits on any rank.
        self._merges_groups = batch_tokens is not None or self._forward.device.type != "cpu"
        self._max_image_size = max_image_size
        self._splice = True
        self._limit = context_length(model.config)
        text_config = model.config.get_text_config()
        self._vocabulary = Vocabulary(deepcopy(chat.tokenizer), model.generation_config, text_config.vocab_size)
        # LongRoPE turns every position of a prompt differently once the prompt is long, so nothing can be shared.
        rope = getattr(text_config, "rope_parameters", None) or {}
        self._shared_limit = rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else None

    def prepare(self, sample: Sequence[Request]) -> dict[str, Any]:
        self.chat.check(sample)
        self.chat.warn_about_thinking(sample)
        try:
            with torch.inference_mode():
                found = choose_path(self._forward, self._probe(sample), self.batch_tokens)
        except Exception as error:
            advice = " Try a smaller --max-image-size, or --device-map auto." if is_out_of_memory(error) else ""
            raise BackendError(f"{self.chat.name} cannot answer: {describe(error)}.{advice}") from error
        self.path = found["path"]
        return {**found, "device": str(self._forward.device)}

    def answer(self, groups: Iterable[Sequence[Request]]) -> Iterator[Reply]:
        waiting: list[Job] = []
        tokens = 0
        for prepared in self._prepare_ahead(groups):
            yield from (reply for reply in prepared if isinstance(reply, Reply))
            jobs = sorted((job for job in prepared if isinstance(job, Job)), key=lambda job: job.prompt.order)
            waiting += jobs
            tokens += sum(map(_cost, jobs, [None, *jobs]))
            if not self._merges_groups or tokens >= self.batch_tokens:
                yield from self._answer_jobs(waiting)
                waiting, tokens = [], 0
        yield from self._answer_jobs(waiting)

    def _prepare_ahead(self, groups: Iterable[Sequence[Request]]) -> Iterator[list[Job | Reply]]:
        """Decode images and tokenise on another thread while the model runs."""
        pending: deque[Future[list[Job | Reply]]] = deque()
        make_pool = single_core_threads if self._forward.device.type == "cpu" else ThreadPoolExecutor
        with make_pool(1, "confprobench-encode") as pool:
            for group in groups:
                if self.path is None:
                    self.prepare(group)
                self.chat.check(group)
                pending.append(pool.submit(self._encode, group))
                if len(pending) > _GROUPS_AHEAD:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _encode(self, group: Sequence[Request]) -> list[Job | Reply]:
        encoder = Encoder(self.chat, self._max_image_size, splice=self._splice)
        return [self._job(encoder, request) for request in group]

    def _job(self, encoder: Encoder, request: Request) -> Job | Reply:
        try:
            text = self.chat.render(request)
            prompt = encoder.encode(request, text)
        except Exception as error:
            return Reply(request.key, "error", reason=f"The input cannot be prepared: {describe(error)}")
        room = request.decoding.max_tokens
        if self._limit is not None:
            left = self._limit - len(prompt) - (_LABEL_ROOM if isinstance(request, LabelRequest) else 0)
            if left < 1:
                reason = f"The prompt has {len(prompt)} tokens; the model takes {self._limit} with its reply."
                return Reply(request.key, "too_long", reason=reason, prompt_tokens=len(prompt))
            room = min(room, left)
        return Job(request, prompt, tags.left_open(text), self.chat.may_think(request), room)

    def _probe(self, sample: Sequence[Request]) -> Prompt:
        """A real prompt to check the paths on, with an image if the model takes any, as later rows may have one."""
        most = max((len(pictures(request.context)) for request in sample), default=0)
        contexts = [request.context for request in sample if len(pictures(request.context)) == most]
        related = [request for request in sample if contexts and pictures(request.context) == pictures(contexts[0])]
        jobs = (
            [job for job in self._encode(related) if isinstance(job, Job)] if most or not self.chat.sees_images else []
        )
        if jobs:
            spliced = jobs[-1]
            whole = self._job(Encoder(self.chat, self._max_image_size, splice=False), spliced.request)
            assert isinstance(whole, Job)
            self._splice = np.array_equal(whole.prompt.tokens, spliced.prompt.tokens)
            prompt = whole.prompt
        else:
            request = _made_up_request(self.chat.sees_images)
            prompt = Encoder(self.chat, _PROBE_IMAGE).encode(request, self.chat.render(request))
        return replace(prompt, text=prompt.text[-_PROBE_TOKENS:])

    def _answer_jobs(self, jobs: Sequence[Job]) -> Iterator[Reply]:
        assert self.path is not None
        limit = self._shared_limit
        alone = {job for job in jobs if limit and len(job.prompt) + (job.room if job.writes else _LABEL_ROOM) > limit}
        for path, chosen in ((self.path, [job for job in jobs if job not in alone]), ("plain", list(alone))):
            ordered = sorted(chosen, key=lambda job: (job.writes, job.prompt.order))
            yield from self._answer_in_batches(path, deque(ordered))

    def _answer_in_batches(self, path: str, queue: deque[Job]) -> Iterator[Reply]:
        reader = READERS[path](self._forward, self.batch_tokens)
        must_write: set[Job] = set()
        singly = 0
        while queue:
            batch = self._take(queue, path, must_write, most=1 if singly else len(queue))
            singly = max(singly - 1, 0)
            left = dict.fromkeys(batch)
            try:
                for job, reply in self._answer_batch(reader, batch, batch[0].writes or batch[0] in must_write):
                    del left[job]
                    if reply is None:
                        must_write.add(job)
                        queue.append(job)
                    else:
                        yield reply
                with torch.inference_mode():
                    reader.forget()
                continue
            except Exception as error:
                out_of_memory, reason = is_out_of_memory(error), describe(error)
            # Out here the traceback is gone, and with it the tensors that it held.
            if out_of_memory and self.batch_tokens > _SMALLEST_BATCH:
                self.batch_tokens = max(self.batch_tokens // 2, _SMALLEST_BATCH)
                logger.warning("Out of memory: going on with batches of %d tokens.", self.batch_tokens)
                queue.extendleft(reversed(left))
            elif len(batch) > 1:
                singly = len(left)
                queue.extendleft(reversed(left))
            else:
                yield from (job.reply(status="error", reason=f"The model failed: {reason}") for job in left)
            reader = READERS[path](self._forward, self.batch_tokens)
            if out_of_memory:
                gc.collect()
                torch.cuda.empty_cache()

    def _take(self, queue: deque[Job], path: str, must_write: set[Job], most: int) -> list[Job]:
        """The next jobs of one kind whose tokens fit. The first is taken whole, so a context is never cut."""
        batch = [queue.popleft()]
        writes = batch[0].writes or batch[0] in must_write
        if writes and path == "cache":
            most = min(most, _CACHE_WIDTH)
        tokens = 0
        while queue and len(batch) < most and (queue[0].writes or queue[0] in must_write) == writes:
            tokens += _cost(queue[0], batch[-1]) + (_EXPECTED_REPLY if queue[0] in must_write else 0)
            if tokens > self.batch_tokens:
                break
            batch.append(queue.popleft())
        return batch

    @torch.inference_mode()
    def _answer_batch(self, reader: Reader, batch: list[Job], writes: bool) -> Iterator[tuple[Job, Reply | None]]:
        if not writes:
            yield from answering.read_directly(reader, self._vocabulary, batch)
            return
        writers = {job: job.writer(self._vocabulary) for job in batch}
        plain = isinstance(reader, PlainReader)
        endings = answering.write_alone(self._forward, writers) if plain else answering.write_together(reader, writers)
        for ended in endings:
            for job in ended:
                if isinstance(job.request, TextRequest):
                    yield job, answering.written_reply(job, writers[job])
        labelled = {job: writer for job, writer in writers.items() if isinstance(job.request, LabelRequest)}
        yield from answering.read_after_writing(reader, self._vocabulary, labelled)


def _cost(job: Job, before: Job | None) -> int:
    """About how many tokens a job adds to a batch that ends with `before`."""
    shared = job.prompt.shared_with(before.prompt) if before else 0
    return max(len(job.prompt) - shared, 1) + (min(job.room, _EXPECTED_REPLY) if job.writes else 0)


def _made_up_request(with_image: bool) -> Request:
    gradient = Image.linear_gradient("L").resize((_PROBE_IMAGE, _PROBE_IMAGE)).convert("RGB")
    shown = (Picture.from_bytes(images.encode(gradient)),) if with_image else ()
    context = Context((*shown, "A tank holds 40 litres. It loses 3 litres an hour, so after 5 hours 25 are left.\n"))
    return TextRequest(Key("", "", ""), context, "Is that right? Answer Yes or No.")
