"""The ranges that views are drawn from. Each is a key of a config's `[world]` table."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from patchgen.settings.fields import Range, Settings, within


def _check_region(region: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    left, top, right, bottom = region
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise ValueError("give [left, top, right, bottom] as shares of the frame, from 0 to 1")
    return region


class Conditions(Settings):
    """Every default here is neutral; the presets below switch the effects on."""

    ink_impurity: Annotated[Range, within(0, 1.6)] = (0, 0)
    """How far the gamut falls short of sRGB: 0 not at all, 1 as standard process inks, more for dull ones."""
    ink_black: Annotated[Range, within(0, 0.4)] = (0, 0)
    """Reflectance of the darkest print."""
    paper_white: Annotated[Range, within(0.5, 1)] = (1, 1)
    """Reflectance of bare paper."""
    print_gamma: Annotated[Range, within(0.5, 2)] = (1, 1)
    """Exponent on the mid-tones; above 1 they print dark."""
    print_saturation: Annotated[Range, within(0, 1.5)] = (1, 1)
    """Factor on the colourfulness of the print."""
    print_cast: Annotated[float, Field(ge=0, le=0.5)] = 0
    """Largest share by which one ink's tone curve departs from the others'."""

    region: Annotated[tuple[float, float, float, float], AfterValidator(_check_region)] = (0, 0, 1, 1)
    """Where the patch may lie: left, top, right and bottom, as shares of what the model sees, or of the object."""
    roll_deg: Annotated[Range, within(-180, 180)] = (0, 0)
    """Clockwise turn in the patch's own plane."""
    tilt_deg: Annotated[Range, within(0, 75)] = (0, 0)
    """Angle between the patch's normal and the line of sight, about any axis."""
    bend_deg: Annotated[Range, within(0, 180)] = (0, 0)
    """How far round an upright cylinder the sticker reaches."""
    crease: Annotated[Range, within(0, 1)] = (0, 0)
    """Depth of folds in the surface, as in cloth."""

    exposure_stops: Annotated[Range, within(-4, 4)] = (0, 0)
    """Exposure of the whole frame."""
    white_balance: Annotated[float, Field(ge=0, le=0.6)] = 0
    """Largest share by which a colour channel's gain is off."""
    sticker_light_stops: Annotated[Range, within(-4, 2)] = (0, 0)
    """Light on the sticker, relative to the scene's white."""
    shading: Annotated[Range, within(0, 1)] = (0, 0)
    """Change in brightness from one side of the sticker to the other, as a share."""
    shadow: Annotated[Range, within(0, 1)] = (0, 0)
    """Share of the light that a shadow across the sticker takes away."""
    shadow_chance: Annotated[float, Field(ge=0, le=1)] = 0
    """Share of views with such a shadow."""
    glare: Annotated[Range, within(0, 2)] = (0, 0)
    """Peak of a highlight on the sticker, relative to white."""
    glare_chance: Annotated[float, Field(ge=0, le=1)] = 0
    """Share of views with such a highlight."""

    defocus_px: Annotated[Range, within(0, 30)] = (0, 0)
    """Standard deviation of the lens's blur, in sensor pixels."""
    motion_px: Annotated[Range, within(0, 100)] = (0, 0)
    """Length of motion blur, in sensor pixels."""
    noise: Annotated[Range, within(0, 0.5)] = (0, 0)
    """Standard deviation of a sensor pixel's noise, on a scale of 0 to 1."""
    chroma_blur_px: Annotated[Range, within(0, 30)] = (0, 0)
    """Extra blur of colour alone, from subsampling and denoising, in sensor pixels."""
    jpeg_quality: Annotated[Range, within(1, 100)] = (100, 100)
    """JPEG quality of the camera's frames; 100 is no compression."""

    def uses(self, *keys: str) -> bool:
        """Whether any of these effects is switched on."""
        return any(getattr(self, key) != Conditions.model_fields[key].default for key in keys)


PresetName = Literal["printed", "digital", "outdoor"]

_PRINTER: dict[str, Any] = {
    "ink_impurity": (0.8, 1.2),
    "ink_black": (0.015, 0.055),
    "paper_white": (0.8, 0.92),
    "print_gamma": (0.88, 1.18),
    "print_saturation": (0.85, 1.05),
    "print_cast": 0.06,
}

PRESETS: dict[PresetName, dict[str, Any]] = {
    "digital": {"roll_deg": (-22.5, 22.5)},
    "printed": _PRINTER
    | {
        "roll_deg": (-20, 20),
        "tilt_deg": (0, 40),
        "exposure_stops": (-0.4, 0.4),
        "white_balance": 0.1,
        "sticker_light_stops": (-0.8, 0.3),
        "shading": (0, 0.3),
        "shadow": (0.1, 0.4),
        "shadow_chance": 0.15,
        "glare": (0, 0.1),
        "glare_chance": 0.15,
        "defocus_px": (0.8, 3),
        "motion_px": (0, 3),
        "noise": (0, 0.06),
        "chroma_blur_px": (1.5, 4.5),
        "jpeg_quality": (15, 85),
    },
    "outdoor": _PRINTER
    | {
        "roll_deg": (-30, 30),
        "tilt_deg": (0, 55),
        "exposure_stops": (-1, 0.8),
        "white_balance": 0.2,
        "sticker_light_stops": (-1.5, 0.6),
        "shading": (0, 0.5),
        "shadow": (0.3, 0.75),
        "shadow_chance": 0.35,
        "glare": (0, 0.35),
        "glare_chance": 0.3,
        "defocus_px": (0.8, 4),
        "motion_px": (0, 9),
        "noise": (0, 0.09),
        "chroma_blur_px": (1.5, 5.5),
        "jpeg_quality": (10, 75),
    },
}
