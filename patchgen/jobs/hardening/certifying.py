"""Certified accuracy, for the defences that can prove something."""

from patchgen.defences.masking import DoubleMasking
from patchgen.defences.smoothing import Smoothing
from patchgen.evaluation.intervals import Rate, rate_of
from patchgen.hardening.certificates import RISK, Certificate, certify_masking, certify_smoothing
from patchgen.listener import Listener
from patchgen.models.model import Model
from patchgen.photos.examples import Examples
from patchgen.reporting.records import CertificateRecord

RADII = (0, 0.5, 1, 1.5)
"""Where certified accuracy is stated, in deviations of the noise."""


def certify(
    model: Model, defence: Smoothing | DoubleMasking, examples: Examples, samples: int, listener: Listener
) -> CertificateRecord:
    """`model` is the undefended one."""
    found: list[Certificate | None] = []
    for frame in examples.frames.to(model.device) / 255:
        listener.progress(f"Certifying {defence.name}", len(found) / len(examples))
        if isinstance(defence, Smoothing):
            found.append(certify_smoothing(model, defence, frame, samples))
        else:
            found.append(certify_masking(model, defence, frame))

    def accuracy(radius: float) -> Rate:
        rows = zip(examples.units, found, examples.classes.tolist(), strict=True)
        return rate_of(
            (unit, bool(each and each.predicted == true and each.radius >= radius)) for unit, each, true in rows
        )

    if isinstance(defence, Smoothing):
        claims = {f"L2 radius {each * defence.sigma:.3g}": accuracy(each * defence.sigma) for each in RADII}
        covers = (
            "Any change to the model's input within that L2 length, on a scale of 0 to 1, leaves the majority under "
            f"noise as it is. Each certificate rests on {samples} samples and is wrong with chance {RISK}. A sticker "
            "is a far larger change, so this says nothing of one."
        )
    else:
        side = defence.side_px(examples.frames)
        claims = {f"a square of {side} px": accuracy(side)}
        covers = (
            f"One sticker that fits in an upright square of {side} px ({defence.side:.0%} of the frame's side), "
            "anywhere, with the rest of the picture unchanged. It says nothing of a larger sticker, or of two."
        )
    abstained = rate_of((unit, each is None) for unit, each in zip(examples.units, found, strict=True))
    return CertificateRecord(covers=covers, abstained=abstained, accuracy=claims)
