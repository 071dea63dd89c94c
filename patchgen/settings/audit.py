"""The settings of `audit`."""

from typing import Annotated

from pydantic import Field

from patchgen.settings.fields import Classes, Texts
from patchgen.settings.run import Seconds, Steps, TrainSettings

DEFAULT_SECONDS = 480


class AuditSettings(TrainSettings):
    seconds: Seconds = None
    """Wall-clock budget for the whole audit, which it shares out itself. Default: 480."""
    steps: Steps = None
    """A number of steps for each patch, in place of seconds."""
    works_at: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The success at which a patch counts as working, in the search for the smallest."""
    targets: Classes = ()
    """A target class to try. Repeat it for several. Default: the likeliest few, unless there is a target."""
    classes: Classes = ()
    """A true class to report on. Repeat it for several. Default: the most exposed."""
    transfer: Texts = ()
    """Another model, as both a source and a victim of patches. Repeat it for several."""
    backbone: str | None = None
    """The public model that yours was fine-tuned from, for an attacker who has only that."""
