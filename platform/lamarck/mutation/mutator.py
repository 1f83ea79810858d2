"""Tries operators in turn until one gives a child that passes its self-test."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from random import Random

from lamarck.genomes import custody
from lamarck.jobs.records import Verdict
from lamarck.mutation import rewriting
from lamarck.mutation.choosing import NEED_A_MODEL
from lamarck.mutation.crossover import Donor, cross
from lamarck.mutation.mutant import Inapplicable, Mutant, Unusable
from lamarck.mutation.settings import Operator
from lamarck.mutation.switching import switch_model
from lamarck.mutation.turning import Trial, turn_a_knob
from lamarck.runs.asking import Asker, NoAnswer
from lamarck.settings.model import Settings
from lamarck_boot.tree import Tree
from lamarck_gateway.secrets.redaction import Redactor

MAX_DROPPED = 3


class Fate(StrEnum):
    KEPT = "kept"
    FAILED_SELF_TEST = "failed_self_test"
    UNUSABLE = "unusable"
    # These two are not the operator's fault.
    NO_ANSWER = "no_answer"
    INAPPLICABLE = "inapplicable"


@dataclass(frozen=True)
class Attempt:
    operator: Operator
    fate: Fate
    summary: str  # The platform's words: the change, or why there is none.
    reason: str = ""  # A model's or a provider's words.


@dataclass(frozen=True)
class Mutated:
    files: Tree
    attempts: tuple[Attempt, ...] = ()

    @property
    def origin(self) -> str | None:
        return next((a.summary for a in self.attempts if a.fate is Fate.KEPT), None)


@dataclass(frozen=True)
class Evidence:
    """What the colony has learnt, as far as operators may see it."""

    trials: Sequence[Trial]
    failures: Sequence[Verdict]  # The parent's, on work jobs only.
    donors: Sequence[str]  # Fitter agents of other lineages.
    donor: Callable[[str], Awaitable[Donor]]


@dataclass(frozen=True)
class Mutator:
    settings: Settings
    asker: Asker
    redactor: Redactor
    evidence: Evidence
    stands: Callable[[Tree], Awaitable[bool]]
    is_repeat: Callable[[Tree], Awaitable[bool]]

    async def mutate(self, genome: Tree, operators: Sequence[Operator], seed: int) -> Mutated:
        """At most one model call. When nothing works, the genome comes back as it was."""
        attempts: list[Attempt] = []
        for operator in operators:
            made = [a.operator for a in attempts if a.fate is not Fate.INAPPLICABLE]
            if len(made) >= MAX_DROPPED:
                break
            if operator in NEED_A_MODEL and NEED_A_MODEL.intersection(made):
                continue
            # Its own stream, so that the seed gives the same change whatever was tried before.
            files, attempt = await self._attempt(genome, operator, Random(f"{operator}:{seed}"))
            attempts.append(replace(attempt, reason=self.redactor.redact(attempt.reason)))
            if attempt.fate is Fate.KEPT:
                return Mutated(files, tuple(attempts))
        return Mutated(genome, tuple(attempts))

    async def _attempt(
        self, genome: Tree, operator: Operator, random: Random
    ) -> tuple[Tree, Attempt]:
        try:
            mutant = await self._apply(genome, operator, random)
        except Inapplicable as error:
            return genome, Attempt(operator, Fate.INAPPLICABLE, str(error))
        except Unusable as error:
            return genome, Attempt(operator, Fate.UNUSABLE, str(error))
        except NoAnswer as error:
            return genome, Attempt(operator, Fate.NO_ANSWER, "the model gave no answer", str(error))
        files = custody.redacted(mutant.files, self.redactor, already_clean=genome).genome
        if await self.is_repeat(files):
            # A model call that gave nothing new still counts as the birth's one call.
            wasted = Fate.UNUSABLE if operator in NEED_A_MODEL else Fate.INAPPLICABLE
            return genome, Attempt(operator, wasted, "an agent was already born with this genome")
        fate = Fate.KEPT if await self.stands(files) else Fate.FAILED_SELF_TEST
        return files, Attempt(operator, fate, mutant.origin, mutant.reason)

    async def _apply(self, genome: Tree, operator: Operator, random: Random) -> Mutant:
        match operator:
            case Operator.KNOB:
                return await asyncio.to_thread(turn_a_knob, genome, self.evidence.trials, random)
            case Operator.MODEL:
                return await asyncio.to_thread(switch_model, genome, self.settings, random)
            case Operator.CROSSOVER:
                return await self._cross(genome, random)
            case Operator.SOUL:
                return await self._rewriter().soul(genome)
            case Operator.PROMPT:
                return await self._rewriter().prompt(genome, random)
            case Operator.PATCH:
                return await self._rewriter().patch(genome)

    async def _cross(self, genome: Tree, random: Random) -> Mutant:
        donors = self.evidence.donors
        for name in random.sample(donors, len(donors)):
            with suppress(Inapplicable):
                donor = await self.evidence.donor(name)
                return await asyncio.to_thread(cross, genome, donor, random)
        raise Inapplicable("no fitter agent of another lineage has anything to give")

    def _rewriter(self) -> rewriting.Rewriter:
        alias = self.settings.population.births.mutation.model or self.settings.default_alias
        if (model := self.settings.models.get(alias)) is None:
            raise Inapplicable("population.births.mutation.model names none of the models")
        reply_tokens = min(rewriting.MAX_REPLY_TOKENS, model.max_output_tokens)
        ask = partial(self.asker.ask, "mutation", model=alias, max_tokens=reply_tokens)
        # One character a token of the context leaves most of it for the failures and the reply.
        room = min(rewriting.MAX_SOURCE_CHARACTERS, model.context_tokens or 10**9)
        return rewriting.Rewriter(ask, self.evidence.failures, room)
