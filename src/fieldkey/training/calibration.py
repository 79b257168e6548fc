"""Set a trained model's thresholds, and measure the answers that they give."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fieldkey.arrays import Array, Ints
from fieldkey.dataset.dataset import Dataset
from fieldkey.decision.answer import Answer
from fieldkey.decision.decide import decide
from fieldkey.decision.evidence import evidence_of
from fieldkey.decision.rules import HeldOut, fit_rules
from fieldkey.decision.taxonomy import Taxonomy
from fieldkey.training.assessment import Assessment, Tally, tally
from fieldkey.training.method import Record, Trained, Trial

_MOST_GENERA_LEFT_OUT = 12


@dataclass(frozen=True)
class Training:
    """What was measured while making a key.

    Attributes:
        familiar: On held-out specimens.
        new: On held-out conditions.
        held_out_column: What the conditions were; empty for clusters of look-alikes.
        optimistic: Specimens were too few to split by.
        fitted_once: The key itself was scored, on photos that it is never trained on.
        unknown_hazards: For each hazardous genus, its photos without a warning when it is not trained on.
        learning_curve: Photos fitted on, and the accuracy reached.
        lacking_identified: Photos called `identified` while their class was left out. `of` is 0 where the classes
            are too few to try. Where `fitted_once`, the classes were only struck from the outputs.
    """

    familiar: Assessment
    new: Assessment
    held_out_column: str
    optimistic: bool
    specimens_known: bool
    specimen_notes: Sequence[str]
    specimens_a_class: Mapping[str, int]
    record: Record
    fitted_once: bool
    unknown_hazards: Mapping[str, Tally]
    learning_curve: Sequence[tuple[int, float]]
    lacking_identified: Tally = field(default_factory=lambda: Tally(0, 0))


class Calibrated:
    """A trained model, with the factor that calibrates its logits and the thresholds of its statuses."""

    def __init__(self, trained: Trained, dataset: Dataset) -> None:
        self.trained, self.dataset = trained, dataset
        self.taxonomy = Taxonomy([dataset.describe(label) for label in dataset.class_labels])
        held_out = trained.familiar.for_thresholds, trained.new.for_thresholds
        self.scale, self.rules = fit_rules(*held_out, self.taxonomy.hazardous)

    def answers(self, held: HeldOut) -> list[Answer]:
        """Give the key's answers for raw outputs."""
        zeros = np.zeros(len(held.truth))
        subject = zeros if held.subject_distances is None else held.subject_distances
        conditions = zeros if held.conditions_distances is None else held.conditions_distances
        return [
            decide(evidence_of(logits * self.scale, self.taxonomy, *distances), self.rules, self.taxonomy)
            for logits, *distances in zip(held.logits, subject, conditions, strict=True)
        ]

    def ask(self, inputs: Array | None) -> tuple[list[Answer], Sequence[Ints]]:
        """Give the key's answers for other photos' inputs, and the likeliest class of each of their crops."""
        if inputs is None:
            return [], ()
        outputs = self.trained.model.outputs(inputs)
        held = self.trained.held_out(outputs, np.zeros(len(inputs), int), self.trained.rows)
        return self.answers(held), outputs.crop_matches or ()

    def assess(self, trial: Trial) -> Assessment:
        """Sum up the answers on a trial's photos."""
        photos, matches = [self.dataset.photos[row] for row in trial.rows], self.trained.crop_matches
        crops = [matches[row] for row in trial.rows] if matches else ()
        answers = self.answers(trial.for_scores)
        return Assessment(photos, answers, self.dataset.specimens[trial.rows], self.taxonomy, crops)

    def measure(self) -> Training:
        """Measure all that a report tells of the training. This fits more models, where that is affordable."""
        trained, dataset = self.trained, self.dataset
        class_of_specimen = np.unique(np.c_[dataset.truth, dataset.specimens], axis=0)[:, 0]
        return Training(
            familiar=self.assess(trained.familiar),
            new=self.assess(trained.new),
            held_out_column=dataset.hold_out,
            optimistic=dataset.by_photo,
            specimens_known=dataset.specimens_known,
            specimen_notes=dataset.notes,
            specimens_a_class=dict(zip(dataset.class_labels, np.bincount(class_of_specimen).tolist(), strict=True)),
            record=trained.model.record,
            fitted_once=not trained.method.refits,
            unknown_hazards=self._unknown_hazards(),
            learning_curve=trained.learning_curve(),
        )

    def _unknown_hazards(self) -> dict[str, Tally]:
        """For each hazardous genus, or class without one, count its photos that pass unwarned when it is left out."""
        hazardous, truth = self.taxonomy.hazardous, self.dataset.truth
        names = np.array([info.genus or info.label for info in self.taxonomy.classes])
        largest = Counter(names[truth[hazardous[truth]]].tolist()).most_common(_MOST_GENERA_LEFT_OUT)
        tried = [name for name, _ in largest if (names != name).sum() > 1]
        return {
            name: tally(np.array([not answer.hazard for answer in self.answers(held)], bool)[hazardous[held.truth]])
            for name, held in zip(tried, self.trained.without([names == name for name in tried]), strict=True)
        }
