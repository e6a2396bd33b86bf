"""The one way from parties to a result, with a target or without: settle, put into words, diagnose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trivet.engine import Array
from trivet.harness.engines import Update
from trivet.targets import Target
from trivet.verdict.equivalence import settle_within
from trivet.verdict.findings import ModelResult
from trivet.verdict.labels import Relabelling, find_relabelling
from trivet.verdict.look import Goal
from trivet.verdict.parties import Chains, Party, Sampler
from trivet.verdict.rounds import Outcome, settle
from trivet.verdict.signs import align_signs, wiggles_among
from trivet.verdict.wording import model_result


@dataclass(frozen=True)
class Pipeline:
    target: Target | None
    goal: Goal
    seed: int
    update: Update
    diagnoses: bool = True
    exchangeable: Sequence[str] = ()  # parameters whose labels the user says mean nothing
    rivals: Sequence[str] | None = None  # unmatched names that may be levels of one factor
    sample: Sequence[Array] = ()  # some of the chains of a program's reference, in the target's parameters

    def judge(self, parties: Sequence[Party], anchor: Party | None = None) -> ModelResult:
        """`anchor` is a party that goes on drawing, to serve as a reference."""
        outcome = self._settle(parties, anchor)
        result = model_result(self.target.name if self.target else "comparison", outcome)
        if outcome.verdict != "disagree" or not self.diagnoses:
            return result
        from trivet.diagnosis import diagnose

        self.update("looking for the cause")
        finding = diagnose(outcome, self.target, self.seed, self.rivals, self.sample)
        return replace(
            result, causes=finding.causes, culprits=finding.culprits, notes=finding.notes + result.notes
        )

    def _wiggles(self, names: Sequence[str]) -> list[str]:
        if not self.target:
            return wiggles_among(names)
        smooths = self.target.model.smooths if self.target.model else ()
        return [name for one in smooths for name in one.effects]

    def _settle(self, parties: Sequence[Party], anchor: Party | None) -> Outcome:
        held = [party for party in parties if isinstance(party, Chains)]
        for party in held:
            if isinstance(party, Sampler) and not party.rounds:
                self.update(f"{party.name}: first draws")
                party.start()
        align_signs(parties, self._wiggles(parties[0].summary.names))
        rule = settle_within if self.goal.margin and len(parties) > 1 else settle
        if self.target:  # whose reference has settled whether any labels switch
            relabelling = next((party.relabel for party in parties if party.relabel), None)
            _relabel([party for party in held if relabelling and not party.relabel], relabelling)
            return replace(rule(parties, self.goal, self.update, anchor), relabelling=relabelling)
        names, chains = parties[0].summary.names, [party.chains for party in held]
        if relabelling := find_relabelling(names, chains, self.exchangeable):
            _relabel(held, relabelling)
            outcome = replace(rule(parties, self.goal, self.update), relabelling=relabelling)
            if outcome.verdict == "agree" and not relabelling.certain:
                return replace(outcome, verdict="inconclusive", doubt="labels")
            if outcome.verdict != "disagree" or relabelling.certain or relabelling.switches:
                return outcome
            _relabel(held, None)  # it doesn't help, so the difference is given under the user's own names
        return rule(parties, self.goal, self.update, anchor)


def _relabel(parties: Sequence[Chains], relabelling: Relabelling | None) -> None:
    for party in parties:
        party.relabelled(relabelling)
