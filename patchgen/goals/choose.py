"""From the user's words to a goal for one model."""

from patchgen.errors import InputError
from patchgen.goals.goal import Goal
from patchgen.goals.targeted import Targeted
from patchgen.goals.untargeted import Untargeted
from patchgen.models.classifier import Classifier
from patchgen.models.labels import find_class, short_name
from patchgen.patch import Purpose


def choose_goal(
    model: Classifier, target: str | int | None, *, untargeted: bool = False, purpose: Purpose | None = None
) -> Goal:
    """With neither a target nor `untargeted`, the goal is that of `purpose`."""
    if purpose and target is None and not untargeted:
        target, untargeted = purpose.target, purpose.target is None
    if untargeted and target is not None:
        raise InputError("A run is either targeted or untargeted. Give --target or --untargeted, not both.")
    if untargeted:
        return Untargeted()
    if target is None:
        examples = ", ".join(short_name(label) for label in model.labels[:5])
        raise InputError(
            f"No goal was given. Give --target with a label ({examples}, ...) or an index, or --untargeted."
        )
    index = find_class(model.labels, target)
    return Targeted(index, short_name(model.labels[index]), target)
