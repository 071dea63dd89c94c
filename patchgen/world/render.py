"""The renderer: printer, then placement, then light, then camera."""

import copy
import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from kornia.color import rgb_to_linear_rgb
from PIL import Image
from torch import Tensor
from torch.nn.functional import hardtanh

from patchgen.models.framing import Framing
from patchgen.settings.situation import Situation
from patchgen.world import camera, light, srgb
from patchgen.world.objects import on_objects
from patchgen.world.optics import Optics
from patchgen.world.placement import Placement, homographies
from patchgen.world.printer import OfficePrinter, Printer, is_printed
from patchgen.world.profile import Profile, ProfiledPrinter
from patchgen.world.views import Rows, Views, check_fit, draw_views

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Shots(Rows):
    """All of a set of views that does not depend on the patch's colours, worked out ahead and in bulk."""

    scene: Tensor
    """The light from the scene alone."""
    backdrop: Tensor
    """The same with a black sticker on it."""
    placement: Placement
    printer: Tensor | None
    sticker_light: Tensor | None
    lens: Tensor | None
    noise: Tensor | None
    codec: camera.Codec | None

    def of_one_print(self) -> Shots:
        """The same views, all of the first one's print, which then has to be made only once."""
        return self if self.printer is None else replace(self, printer=self.printer[:1])


class World:
    """One situation, as one model's input sees it, for a sticker whose height is `aspect` times its width."""

    def __init__(self, situation: Situation, framing: Framing, aspect: float = 1.0, device: torch.device = CPU) -> None:
        self.conditions = conditions = situation.ranges
        self.optics = Optics.of(situation, framing)
        self.aspect = aspect
        self.device = device
        check_fit(conditions, self.optics, aspect)
        profile = Profile.load(situation.printer) if situation.printer else None
        self.printer: Printer = ProfiledPrinter(profile, device) if profile else OfficePrinter(conditions, device)
        self.printed = bool(profile) or is_printed(conditions)
        # With no light to model, pixels are mixed as an image editor mixes them: in sRGB.
        self.linear = self.printed or light.is_lit(conditions) or conditions.uses("defocus_px", "motion_px")
        fixed_pose = self.optics.size[0] == self.optics.size[1] and not conditions.uses(
            "roll_deg", "tilt_deg", "bend_deg", "crease"
        )
        self.pastes = fixed_pose and not self.linear
        """Whether nothing calls for resampling, so that the patch is pasted on whole pixels."""
        self._decoded = rgb_to_linear_rgb(torch.linspace(0, 1, 256).expand(3, 1, 256))[0, 0].to(device)

    def draw(self, count: int, generator: torch.Generator) -> Views:
        views = draw_views(count, self.conditions, self.optics, self.aspect, generator)
        if not self.pastes:
            return views
        width_px = views.width_px.round()
        half = width_px[:, None] * torch.tensor([1, self.aspect]) / 2
        return replace(views, width_px=width_px, centre_px=(views.centre_px - half).round() + half)

    def attach(self, views: Views, corners: Tensor | None, generator: torch.Generator) -> Views:
        """The same views with the sticker on objects that have these corners, if there are any."""
        if corners is None:
            return views
        return on_objects(views, corners, self.conditions, self.optics, self.aspect, generator)

    def with_aspect(self, aspect: float) -> World:
        """The same world for a sticker of other proportions, which may overrun the frame."""
        other = copy.copy(self)
        other.aspect = aspect
        return other

    def sticker(self, image: Image.Image) -> tuple[Tensor, Tensor]:
        """An RGBA picture as colours (1, 3, h, w) and alpha (1, 1, h, w), no finer than the nearest view can use."""
        width = round(self.optics.width_px[1]) if self.pastes else 2 * math.ceil(self.optics.width_px[1])
        if image.width > width:
            image = image.resize((width, max(1, round(width * self.aspect))), Image.Resampling.BOX)
        rgba = torch.from_numpy(np.array(image)).to(self.device).permute(2, 0, 1)[None].contiguous() / 255
        return rgba[:, :3], rgba[:, 3:]

    def prepare(
        self,
        views: Views,
        scenes: Tensor,
        alpha: Tensor,
        *,
        corner_px: Tensor | None = None,
        grain: float = 1.0,
        together: int = 1,
    ) -> Shots:
        """`scenes` are 8-bit whole frames, or parts of frames whose top left corners are at `corner_px`.

        `grain` and `together` are a `Placement`'s.
        """
        conditions, scale, shape = self.conditions, self.optics.scale, scenes.shape[2:]
        views = views.to(self.device)
        corner_px = torch.zeros_like(views.centre_px) if corner_px is None else corner_px.to(self.device)
        homography = homographies(views, self.optics, self.aspect)
        placement = Placement.of(views, homography, corner_px, shape, alpha.shape[2:], grain, together)
        cover = placement.lay(alpha)
        scene = (
            self._decoded.index_select(0, scenes.int().flatten()).view(scenes.shape)
            if self.linear
            else scenes.float() / 255
        )
        sticker_light = None
        if light.is_lit(conditions):
            gain = light.frame_gain(views)
            falling, glare = light.sticker_light(views, placement.grid)
            sticker_light = gain * (falling if placement.shade is None else falling * placement.shade)
            backdrop = (scene.mul_(gain) * (1 - cover)).addcmul_(gain, glare.mul_(cover))
        else:
            backdrop = scene * (1 - cover)
        return Shots(
            scene=scene,
            backdrop=backdrop,
            placement=placement,
            printer=self.printer.setup(views) if self.printed else None,
            sticker_light=sticker_light,
            lens=camera.lens_kernels(views, conditions, scale),
            noise=camera.sensor_noise(views, shape, scale) if conditions.uses("noise") else None,
            codec=camera.Codec.of(views, shape[1], scale)
            if conditions.uses("chroma_blur_px", "jpeg_quality")
            else None,
        )

    def expose(self, shots: Shots, colours: Tensor, alpha: Tensor) -> Tensor:
        """The frames with the sticker in them. Differentiable in `colours`."""
        if shots.printer is not None:
            colours = self.printer.print(colours, shots.printer)
        elif self.linear:
            colours = rgb_to_linear_rgb(colours)
        laid = shots.placement.lay(colours * alpha)
        lit = laid if shots.sticker_light is None else shots.sticker_light * laid
        return self._film(shots, shots.backdrop + lit)

    def expose_clean(self, shots: Shots) -> Tensor:
        """The same frames with no sticker."""
        return self._film(shots, shots.scene)

    def _film(self, shots: Shots, frames: Tensor) -> Tensor:
        if shots.lens is not None:
            frames = camera.blur(frames, shots.lens)
        if self.linear:
            frames = srgb.encode(frames)
        if shots.noise is not None:
            frames = frames + shots.noise
        if shots.codec is not None:
            frames = shots.codec.apply(frames)
        return camera.round_(hardtanh(frames, 0, 1), 255)
