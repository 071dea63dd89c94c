import io
from dataclasses import replace

import kornia
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from patchgen import InputError
from patchgen.models.framing import Framing
from patchgen.photos.builtin import clutter
from patchgen.settings.conditions import PRESETS
from patchgen.settings.situation import Situation
from patchgen.world import camera, srgb
from patchgen.world.optics import Optics
from patchgen.world.placement import _border, _smoothing
from patchgen.world.render import World

FRAMING = Framing(128, 128)
BLACK = torch.zeros(1, 3, 128, 128, dtype=torch.uint8)
WHITE = torch.ones(1, 3, 64, 64)


def plain_world(size=0.5, framing=FRAMING, frame=(128, 128), aspect=1.0, **ranges):
    situation = Situation(conditions="digital", size=size, frame=frame, world={"roll_deg": 0} | ranges)
    return World(situation, framing, aspect)


def render(world, colours, count=1, scene=BLACK, alpha=None, **fixed):
    views = world.draw(count, torch.Generator().manual_seed(0))
    views = replace(views, **{name: torch.tensor([value] * count) for name, value in fixed.items()})
    alpha = torch.ones_like(colours[:, :1]) if alpha is None else alpha
    return world.expose(world.prepare(views, scene.expand(count, -1, -1, -1), alpha), colours, alpha)


def test_an_identity_placement_is_exact():
    colours = torch.randint(256, (1, 3, 64, 64)) / 255
    frame = render(plain_world(), colours, centre_px=[40.0, 72.0])
    assert torch.equal(frame[..., 40:104, 8:72], colours)
    assert frame.sum().item() == pytest.approx(colours.sum().item())


def test_views_of_one_size_look_the_same_laid_together_or_apart():
    world, alpha = plain_world((0.2, 0.4), aspect=0.5, roll_deg=(-90, 90)), torch.ones(1, 1, 32, 64)
    colours = torch.rand(1, 3, 32, 64, generator=torch.Generator().manual_seed(0))
    views = world.draw(6, torch.Generator().manual_seed(0))
    views = replace(views, width_px=torch.tensor([26.0, 50.0]).repeat_interleave(3))
    apart, together = (world.prepare(views, BLACK.expand(6, -1, -1, -1) + 200, alpha, together=run) for run in (1, 3))
    expected = world.expose(apart, colours, alpha)
    assert (world.expose(together, colours, alpha) - expected).abs().max() < 1.5 / 255
    assert (world.expose(together[3:], colours, alpha) - expected[3:]).abs().max() < 1.5 / 255


def test_colour_and_alpha_stay_aligned():
    alpha = torch.zeros(1, 1, 64, 64)
    alpha[..., 10:40, 20:50] = 1
    green_outside = torch.cat([alpha, 1 - alpha, 0 * alpha], 1)
    frames = render(plain_world(0.37, roll_deg=(-90, 90), tilt_deg=(0, 60)), green_outside, 8, alpha=alpha)
    assert frames[:, 0].amax((1, 2)).min() == 1
    assert frames[:, 1].max() == 0


@pytest.mark.parametrize(("size", "tilt"), [(0.14, 0), (0.19, 60)])
def test_a_fine_checkerboard_turns_grey_when_small(size, tilt):
    board = ((torch.arange(64)[:, None] + torch.arange(64)) % 2).float().expand(1, 3, 64, 64)
    middle = render(plain_world(size, tilt_deg=tilt), board, centre_px=[64.0, 64.0])[..., 61:67, 61:67]
    assert (middle - 0.5).abs().max() < 0.02


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(0.1, 0.6), st.floats(-180, 180))
def test_coverage_is_what_was_asked_for(size, roll):
    frame = render(plain_world(size, roll_deg=roll), WHITE, centre_px=[64.0, 64.0], width_px=128 * size)
    assert frame.mean().item() == pytest.approx(size**2, rel=0.02)


def test_an_asymmetric_region_is_respected():
    rows, columns = render(plain_world(0.2, region=(0.5, 0.125, 1, 0.5)), WHITE, 200).amax((0, 1)).gt(0.5).nonzero().T
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == pytest.approx((64, 127, 16, 63), abs=1)
    with pytest.raises(InputError, match=r"at or below 0\.25"):
        plain_world(0.5, region=(0, 0, 0.25, 1))


def test_tilt_is_true_perspective():
    frame = render(plain_world(tilt_deg=60), WHITE, centre_px=[64.0, 64.0], tilt_axis_deg=0.0)[0, 0]
    widths = frame.sum(1)[frame.amax(1) == 1]
    focal_px, depth = plain_world().optics.focal_px, 32 * np.sin(np.radians(60))
    assert (widths[0] / widths[-1]).item() == pytest.approx((focal_px + depth) / (focal_px - depth), rel=0.08)


def test_roll_is_clockwise():
    top_half = WHITE * (torch.arange(64) < 32)[:, None]
    frame = render(plain_world(roll_deg=90), top_half, centre_px=[64.0, 64.0])
    assert frame[..., 66:].sum() > 100 * frame[..., :62].sum()


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("colour", [(0, 0, 0), (1, 1, 1), (1, 0, 0), (0, 1, 1)])
def test_forward_and_backward_are_finite_on_extreme_colours(preset, colour):
    colours = (WHITE * torch.tensor(colour).view(1, 3, 1, 1)).requires_grad_()
    frames = render(World(Situation(conditions=preset), FRAMING), colours, 8)
    frames.sum().backward()
    assert frames.isfinite().all()
    assert colours.grad.isfinite().all()
    assert torch.equal((frames * 255).round() / 255, frames)


def test_rendering_is_a_pure_function_of_the_views():
    world, state = World(Situation(conditions="outdoor"), FRAMING), torch.get_rng_state()
    assert torch.equal(render(world, WHITE / 2, 4), render(world, WHITE / 2, 4))
    assert torch.equal(state, torch.get_rng_state())


def test_the_gradient_predicts_a_change():
    world, colours = World(Situation(), FRAMING), (0.3 + 0.4 * torch.rand(1, 3, 64, 64)).requires_grad_()
    direction = torch.tensor([0.05, -0.03, 0.04]).view(1, 3, 1, 1)
    render(world, colours, 8).sum().backward()
    change = (render(world, colours + direction, 8).sum() - render(world, colours - direction, 8).sum()) / 2
    assert (colours.grad * direction).sum().item() == pytest.approx(change.item(), rel=0.1)


def test_light_acts_on_linear_rgb():
    assert render(plain_world(exposure_stops=-1), WHITE).max().item() * 255 == pytest.approx(188, abs=1)
    ramp = torch.linspace(0, 1, 3000).view(1, 3, 1, -1)
    assert torch.allclose(srgb.encode(ramp), kornia.color.linear_rgb_to_rgb(ramp), atol=1e-5)


def test_the_srgb_curves_gradient_is_kornias_and_stops_where_light_clips():
    ramp = torch.linspace(1e-4, 1.2, 3000).view(1, 3, 1, -1).requires_grad_()
    curves = srgb.encode(ramp), kornia.color.linear_rgb_to_rgb(ramp.clamp(max=1))
    assert torch.allclose(*(torch.autograd.grad(curve.sum(), ramp)[0] for curve in curves), rtol=0.02)


def test_the_palette_mixes_its_corners_and_has_the_true_gradient():
    palette, generator = World(Situation(), FRAMING).printer.palette, torch.Generator().manual_seed(0)
    corners = palette(torch.cartesian_prod(*[torch.tensor([0.0, 1.0])] * 3).T.contiguous()).view(3, 2, 2, 2)
    unit, pull = torch.rand(2, 3, 50, generator=generator).requires_grad_()
    mixed = palette(unit), torch.einsum("crgb,rn,gn,bn->cn", corners, *torch.stack([1 - unit, unit], 1))
    assert torch.allclose(*mixed, atol=1e-5)
    assert torch.allclose(*(torch.autograd.grad(each, unit, pull)[0] for each in mixed), atol=1e-5)


def test_the_default_printer_dulls_what_inks_cannot_mix_and_keeps_the_rest():
    world = World(Situation(), FRAMING)
    colours = torch.tensor([[0, 1, 0], [0.6, 0.45, 0.35], [0, 0, 0], [1, 1, 1]]).T.view(1, 3, 1, 4)
    printed = world.printer.print(colours, world.printer.setup(world.draw(200, torch.Generator().manual_seed(0))))
    green, tan, black, white = printed.mean(0)[:, 0].T
    assert green[1] < 0.6
    assert torch.allclose(srgb.encode(tan), colours[0, :, 0, 1], atol=0.05)
    assert 0.01 < black.mean() < 0.06 < 0.8 < white.mean() < 0.93


def test_camera_faults_shrink_with_the_resize():
    def edge_variance(frame):
        row = render(plain_world(frame=frame, defocus_px=4), WHITE, centre_px=[64.0, 64.0])[0, :, 64:65, 12:52]
        slope = kornia.color.rgb_to_linear_rgb(row)[0, 0].diff()
        return np.cov(np.arange(len(slope)), aweights=slope.clamp_min(0), ddof=0)

    assert edge_variance((256, 256)) == pytest.approx(2**2, rel=0.2)
    assert edge_variance((512, 512)) == pytest.approx(1, rel=0.2)


def test_at_the_sensors_size_the_codec_errs_as_jpeg_does():
    picture = Image.fromarray(clutter(1)).resize((128, 128))
    picture.save(saved := io.BytesIO(), "JPEG", quality=40, subsampling=0)
    scene, real = (torch.from_numpy(np.array(each)).permute(2, 0, 1)[None] for each in (picture, Image.open(saved)))
    ours = render(plain_world(jpeg_quality=40), WHITE, scene=scene, alpha=torch.zeros(1, 1, 64, 64)) * 255
    assert (ours - real).abs().mean() < 0.4 * (scene.float() - real).abs().mean()


def test_physical_units_work_both_ways():
    framing = Framing(224, 224, crop=0.875)
    optics = Optics.of(Situation(distance_m=(1, 2), size_mm=200, fov_deg=90), framing)
    assert optics.width_px[1] == pytest.approx(640 * 0.2 * 256 / 720, rel=0.01)
    assert Optics.of(Situation(size=optics.size, size_mm=200, fov_deg=90), framing).distance_m == pytest.approx((1, 2))


@pytest.mark.parametrize("size", [2, 7, 78])
def test_smoothing_is_heat_spreading_within_the_bordered_sticker(size):
    border, variances = _border(size), torch.tensor([0, 0.3, 4, 90])
    steps = torch.eye(size + 2 * border, dtype=torch.float64).diff(dim=0)
    spread = torch.linalg.matrix_exp(-variances[:, None, None] / 2 * (steps.T @ steps))
    assert torch.allclose(_smoothing(size, variances), spread[..., border:-border].float(), atol=1e-5)


@pytest.mark.parametrize("preset", ["printed", "outdoor"])
def test_the_blurs_gradient_is_autograds_inside_the_outermost_pixels(preset):
    world, generator = World(Situation(conditions=preset), Framing()), torch.Generator().manual_seed(0)
    kernels = camera.lens_kernels(world.draw(4, generator), world.conditions, world.optics.scale)
    light, pull = torch.rand(2, 4, 3, 24, 20, generator=generator).requires_grad_()
    blurred = camera.blur(light, kernels), kornia.filters.filter2d(light, kernels, border_type="replicate")
    gradients = [torch.autograd.grad(each, light, pull)[0][..., 1:-1, 1:-1] for each in blurred]
    assert torch.allclose(*gradients, atol=1e-5)
