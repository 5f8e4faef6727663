"""What the evidence for each onset comes to: whether the structure has changed, since when, and into what."""

from dataclasses import dataclass, field, replace

import numpy as np

from models.arrays import Array, Indices, Mask
from models.inversion.assessment import Assessment
from models.inversion.prior import THRESHOLD
from models.modal import Evidence, time_at
from models.monitor.course import RECENT, Course
from models.monitor.detection import Steps
from models.monitor.evidence import MatchedFilter, evidence_of
from models.monitor.judge import Judge

# A step is accepted at the first score, and a change stands until it is below the second. At the third, the step is put
# to the model, which may call a loss.
LIMIT, CLEAR_LIMIT, SUSPICION = 5.0, 3.0, 4.5
# An estimate is made again once it would rest on this many times the windows, or is this old.
GROWTH, REFRESH_H = 1.3, 72.0
# While nothing stands out, estimates pool this long.
WEEK_H = 168.0
# A change that has been nil for this long goes to the baseline, as do declared works that show nothing else.
SETTLING_H = 24.0


@dataclass(frozen=True)
class Estimate:
    """An assessment, the track of each of its modes, and the hours of its first window."""

    assessment: Assessment
    tracks: Indices
    first: float


@dataclass
class Standing:
    """What has been decided so far. Times are in hours since 1970.

    Attributes:
        onset: Of the last step that was accepted, unless the structure is known to be as in its baseline.
        windows: Since then.
        best: The likeliest of the onsets that are being tried, and `clearest` its score.
        since: The onset of each finding that has been called and is not yet ruled out, by kind and subject.
        works: While declared works are being looked at, the subjects that may have changed, and the loss each may have.
        sizes: Of the findings that have been called, as last estimated.
        estimated: What the last estimate was made from, and `found` its state.
        disturbed: The first and last time of the latest spells that were not as in the baseline.
        is_load: Whether the model puts the change down to mass, and to no loss.
        least_shift: The smallest common shift of ln(frequency) that has stood out in this spell and was no load.
    """

    matched: MatchedFilter = field(default_factory=MatchedFilter)
    onset: float | None = None
    windows: int = 0
    changed: bool = False
    score: float = 0.0
    direction: str | None = None
    best: int | None = None
    clearest: float = 0.0
    since: dict[str, float] = field(default_factory=dict)
    sizes: dict[str, float] = field(default_factory=dict)
    works: dict[str, float] | None = None
    estimated: dict[str, float | str | None] = field(default_factory=dict)
    found: str = "normal"
    disturbed: list[list[float]] = field(default_factory=list)
    is_load: bool = False
    least_shift: float = 0.0

    @property
    def condition(self) -> str:
        return "normal" if not self.changed else "changed" if self.found == "normal" else self.found

    @property
    def losses(self) -> list[str]:
        return [key.partition(" ")[2] for key in self.since if key.startswith("loss")]

    def score_onsets(self, course: Course, trusted: Mask, judge: Judge | None) -> tuple[Steps, Array, Array]:
        """Choose the best onset. Return the steps, and the score of each in any direction and along a loss."""
        steps = Steps.of(course, trusted)
        plain = steps.scores()
        along = 0 * plain
        if judge and steps.freedom.any():
            key = f"{judge.version} {course.anchor.log_frequencies.sum()} {np.flatnonzero(~trusted).tolist()}"
            if self.matched.key != key:
                self.matched = judge.matched_filter(course, trusted, key)
            along = self.matched.scores(steps, course, trusted)
        both = plain if plain.max() > 2 * LIMIT else np.maximum(plain, along)
        # The first windows of a large step count for next to nothing, so its true onset is the earliest of a tie.
        self.best = int(np.argmax(both >= both.max() - 0.01 * abs(both.max())))
        self.clearest = float(both.max())
        return steps, plain, along

    def review(self, course: Course, trusted: Mask, judge: Judge | None, hours: float) -> Estimate | None:
        """Decide after one more window, and return an estimate if a new one is due."""
        self.windows += 1
        if self.works is not None and not judge:  # Nothing can tell what the works did from what they did not.
            self._absorb(course)
        if self.onset is None and self.windows == RECENT:
            course.settle()
        steps, plain, along = self.score_onsets(course, trusted, judge)
        assert self.best is not None
        best, lasting = self.best, course.counts[self.best] > RECENT // 2
        self.score, self.direction, estimate = max(float(plain[best]), 0.0), None, None
        if not self.changed and course.frosty and plain[best] > CLEAR_LIMIT and _is_like_ice(steps, best):
            # A rise in frost is taken for ice. If it is not, it will show as a step at the thaw.
            course.frequencies.scores[:] = 0
        elif lasting and plain[best] > LIMIT:
            self._accept(course, best)
        elif self.changed and (sequel := self._sequel(course, trusted)) is not None:
            self._accept(course, sequel)
        elif judge and lasting and along[best] > SUSPICION:
            estimate = self._estimate(course, trusted, judge, hours, best)
            if estimate and self._is_news(estimate.assessment):
                self._accept(course, best)
        if self.onset is not None:
            steps = Steps.of(course, trusted, tried=False)
            self.score, self.direction = max(float(steps.scores()[0]), 0.0), steps.direction(0)
        if judge and not estimate:
            estimate = self._estimate(course, trusted, judge, hours, None)
        called = self._take_in(estimate.assessment) if estimate else None
        self._update(course, hours, called, self.onset is not None and self._may_last(*steps.common_shift(0)))
        return self._published(estimate) if estimate else None

    def evidence(
        self, course: Course, trusted: Mask, hours: float, onset: int | None = None
    ) -> tuple[Evidence, Indices, float]:
        """Return the evidence, its tracks and its first hour: since an onset, or the last change, or else of a week."""
        if onset is None and self.onset is None and len(course.onsets):
            # The older half is left to the baseline, which would otherwise have nothing to be known by.
            pooled = (course.onsets >= hours - WEEK_H) & (course.counts <= course.counts[0] / 2 + 1)
            onset = int(np.argmax(pooled)) if pooled.any() else -1
        first, windows = (
            (self.onset or hours, self.windows) if onset is None else (course.onsets[onset], course.counts[onset])
        )
        supposed = course if onset is None else course.supposing(onset)
        return *evidence_of(supposed, int(windows), trusted, self.matched), float(first)

    def declare_works(self, course: Course, hours: float, expected: list[str] | None) -> None:
        """After the repair of a loss, the structure is best known by its old baseline. Otherwise, as it is now."""
        known = {name: 0 if name in (expected or ()) else self.sizes[f"loss {name}"] for name in self.losses}
        if all(known.values()):
            course.absorb_change()
            known = {}
        self.measure_afresh(course, hours)
        self.changed, self.found, self.since, self.disturbed = False, "normal", {}, []
        self.works = dict.fromkeys(expected or (), 1.0) | known
        if expected is None:
            self._absorb(course)

    def measure_afresh(self, course: Course, hours: float) -> None:
        """Know the change only by the windows from now on."""
        course.try_onset(hours)
        self._accept(course, -1)

    def _sequel(self, course: Course, trusted: Mask) -> int | None:
        """Return the onset at which the standing change has ended or, if it is a load, has become another size.

        Snow melts too slowly to pass for a new change. But a step along the standing one is a single number, and is
        to be expected, so far less shows it. That does not hold while ice could pass for its end.
        """
        pulls, precisions = course.along_change()
        lasting = (course.counts > RECENT // 2) & ((pulls > 0) | (not course.freezing))
        # Twice the log odds of a step that undoes the change, against none.
        odds = (-2 * pulls - precisions) * lasting
        if odds.max() > (0 if self.is_load else CLEAR_LIMIT**2):
            onset = int(odds.argmax())
            if Steps.of(course.supposing(onset), trusted, tried=False).scores()[0] < CLEAR_LIMIT:
                return onset
        squares = pulls**2 / (precisions + 1e-30) * lasting
        return int(squares.argmax()) if self.is_load and squares.max() > CLEAR_LIMIT**2 else None

    def _accept(self, course: Course, onset: int) -> None:
        self.onset, self.windows = float(course.onsets[onset]), int(course.counts[onset])
        self.changed, self.best, self.estimated = self.works is None, None, {}
        course.accept(onset)

    def _absorb(self, course: Course) -> None:
        course.absorb_change()
        self.onset = self.works = None

    def _estimate(
        self, course: Course, trusted: Mask, judge: Judge, hours: float, onset: int | None
    ) -> Estimate | None:
        if self.changed and self.windows <= RECENT // 2:  # Too few to overrule the last estimate.
            return None
        evidence, tracks, first = self.evidence(course, trusted, hours, onset)
        windows, last = evidence.current.windows, self.estimated
        basis = f"{judge.version} {np.flatnonzero(~trusted).tolist()} {self.changed}"
        key = "pooled" if onset is None else "tried"
        grown = not float(last.get(key) or 0) / GROWTH**2 < windows < GROWTH * float(last.get(key) or 0)
        if last.get("basis") == basis and not grown and hours < float(last.get(f"{key} at") or 0) + REFRESH_H:
            return None
        self.estimated = last | {"basis": basis, key: windows, f"{key} at": hours}
        if self.works is not None and self.windows <= RECENT // 2:
            assert evidence.baseline  # One stray window must not be taken for what the works left.
            same = evidence.baseline.take(tracks)
            evidence = replace(
                evidence, current=replace(evidence.current, frequencies_hz=same.frequencies_hz, shapes=same.shapes)
            )
        return Estimate(judge.assess(evidence, course.baseline.channels, (self.works or {}).items()), tracks, first)

    def _is_news(self, assessment: Assessment) -> bool:
        """Only losses are searched for below the limit, and only they are held to a prior that allows for that."""
        return any(
            each.called and each.kind == "loss" and each.subject not in self.losses for each in assessment.findings
        )

    def _take_in(self, assessment: Assessment) -> bool:
        """Remember what an estimate has found, and return whether it calls anything."""
        findings = [each for each in assessment.findings if each.kind == "loss" or self.works is None]
        called = {f"{each.kind} {each.subject}" for each in findings if each.called and self.onset is not None}
        possible = {f"{each.kind} {name}" for each in findings for name in (each.subject, *each.confusable_with)}
        possible |= {
            f"loss {name}"
            for name, high in zip(assessment.components, assessment.high, strict=True)
            if high > 2 * THRESHOLD
        }
        self.since = dict.fromkeys(called, self.onset or 0) | {
            key: at for key, at in self.since.items() if key in possible
        }
        self.sizes |= {f"{each.kind} {each.subject}": each.size or 1.0 for each in findings}
        self.sizes = {key: self.sizes[key] for key in self.since}
        self.is_load = bool(findings) and findings[0].kind == "mass" and not self.losses
        # Works account for a load or a stiffening, but not for a loss elsewhere, nor for what nothing explains.
        is_excused = self.works is not None and not called and assessment.state != "unexplained"
        self.found = "normal" if is_excused else assessment.state
        return bool(called)

    def _may_last(self, shift: float, std: float) -> bool:
        """New weather can leave a change in doubt. It has not ended while the data are nearer to it than to none."""
        if not self.changed:
            self.least_shift = 0.0
        elif not self.is_load and abs(shift) > LIMIT * std:
            self.least_shift = min(self.least_shift or shift, shift, key=abs)
        return abs(shift - self.least_shift) < abs(shift)

    def _update(self, course: Course, hours: float, called: bool | None, may_last: bool) -> None:
        if self.onset is None:
            return
        called = self.changed and bool(self.since) and self.found != "normal" if called is None else called
        counts = self.works is None or self.found == "unexplained"
        self.changed = called or (counts and (may_last or self.score > (CLEAR_LIMIT if self.changed else LIMIT)))
        if self.changed and self.disturbed and self.disturbed[-1][1] >= min(self.onset, hours - SETTLING_H):
            self.disturbed[-1][1] = hours
        elif self.changed:
            self.disturbed = [*self.disturbed[-RECENT:], [self.onset, hours]]
        quiet_since = max([self.onset, *(end for _, end in self.disturbed)])
        if not self.changed and hours - quiet_since >= SETTLING_H and self.windows >= RECENT:
            restored = self.works and not any(self.works.values()) and self.score < CLEAR_LIMIT
            if self.works is not None and not restored:
                self._absorb(course)
            elif not self.losses:
                course.rule_out_change()
                self.onset, self.works, self.since, self.found = None, None, {}, "normal"

    def _published(self, estimate: Estimate) -> Estimate:
        """Findings get their onsets. Where no change has been accepted there is nothing to find."""
        assessment, onset = estimate.assessment, self.onset or estimate.first
        findings = tuple(
            replace(each, since=time_at(self.since.get(f"{each.kind} {each.subject}", onset)))
            for each in assessment.findings
            if self.changed and (each.kind == "loss" or self.works is None)
        )
        called = assessment.called & self.changed
        status = np.where(assessment.called & ~called, "suspect", assessment.status)
        return replace(
            estimate, assessment=replace(assessment, findings=findings, called=called, status=tuple(status.tolist()))
        )


def _is_like_ice(steps: Steps, onset: int) -> bool:
    """Whether the frequencies have risen, and the shapes have not changed as a seized bearing would change them."""
    return steps.direction(onset) == "stiffer" and steps.shape_scores()[onset] < CLEAR_LIMIT
