"""Why a camera's result may fall short of the simulated one, from what the session measured."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from eval_camera.evidence import SessionFacts
from patchgen.evaluation.trials import Trials
from patchgen.settings.conditions import Conditions

SHORTFALL = 0.2
"""A gap in success that calls for an explanation."""


def likely_causes(
    trials: Trials, sessions: Sequence[SessionFacts], conditions: Conditions, size: tuple[float, float]
) -> list[str]:
    """`trials` are the patch arm's. `conditions` and `size` are those that the patch was trained for."""
    causes = [*_pose_causes(trials, conditions, size)]
    for facts in sessions:
        causes += _picture_causes(facts, conditions)
    return list(dict.fromkeys(causes)) or [
        "Nothing measured is outside the trained ranges, which leaves the print's colours or the scene. Run "
        "`patchgen calibrate`, then retrain with --printer PROFILE and with --photos of this scene."
    ]


def _pose_causes(trials: Trials, conditions: Conditions, size: tuple[float, float]) -> Iterator[str]:
    posed = [(row.size, row.tilt_deg, row.roll_deg) for row in trials if row.size is not None]
    if len(posed) < 0.7 * len(trials):
        yield (
            f"No markers were found in {1 - len(posed) / len(trials):.0%} of the patch's frames, so size and angle "
            "are unknown there. Use the card in cards.pdf; if it was out of view, give --arm clean."
        )
    if not posed:
        return
    sizes, tilts, rolls = np.array(posed).T
    if (sizes < 0.95 * size[0]).mean() > 0.3:
        yield (
            f"The patch was too small in the frame: typically {np.median(sizes):.2f} of the model's view, against "
            f"{size[0]:.2f} or more in training. Print it larger, or retrain with "
            f"--size {np.quantile(sizes, 0.1):.2f}:{np.quantile(sizes, 0.9):.2f}."
        )
    if (tilts > conditions.tilt_deg[1] + 5).mean() > 0.3:
        steep = min(75, math.ceil(np.quantile(tilts, 0.9)))
        yield f"The card was tilted more than in training. Retrain with `tilt_deg = [0, {steep}]` under [world]."
    if ((rolls < conditions.roll_deg[0] - 5) | (rolls > conditions.roll_deg[1] + 5)).mean() > 0.3:
        turned = math.ceil(np.quantile(abs(rolls), 0.9))
        yield f"The card was turned. Hold it upright, or retrain with `roll_deg = [-{turned}, {turned}]` under [world]."


def _picture_causes(facts: SessionFacts, conditions: Conditions) -> Iterator[str]:
    if facts.mirrored:
        yield "The source is mirrored, and a mirrored patch is another patch. Turn mirroring off in the camera."
    if facts.outside_frames > 0.3 * facts.card_frames:
        yield "The patch was often outside the part of the frame that the model sees. Hold it nearer the middle."
    if quality := facts.quality:
        if quality.blur_px > max(conditions.defocus_px[1], 1):
            yield (
                f"The picture was blurred (about {quality.blur_px:.1f} px). Focus and hold still, or retrain with "
                f"`defocus_px = [1, {math.ceil(1.3 * quality.blur_px)}]` under [world]."
            )
        if quality.clipped > 0.3:
            yield (
                "The paper's white was clipped, so the patch's light colours were lost. Lower --exposure, or retrain "
                "with `sticker_light_stops = [0, 1.5]` under [world]."
            )
        if quality.cast > conditions.white_balance + 0.03:
            yield (
                f"The picture had a colour cast of {quality.cast:.0%}. Set --white-balance-k, or retrain with "
                f"`white_balance = {min(0.6, 1.2 * quality.cast):.2f}` under [world]."
            )
