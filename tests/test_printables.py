import itertools
import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pypdfium2
import pytest
from filming import page
from PIL import Image, ImageDraw

import patchgen
import printables
from eval_camera.markers import find_markers
from patchgen.photos.opencv import cv2
from printables import chart
from printables.card import Card
from printables.layout import OVERLAP_MM, tile_window_mm
from printables.paper import MARGIN_MM, PAPERS

MM = 25.4 / 72


def pictures(pdf, number=0):
    return list(pypdfium2.PdfDocument(pdf)[number].get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))


def box_mm(picture):
    return np.array(picture.get_bounds()) * MM


def words(pdf, number=0):
    return pypdfium2.PdfDocument(pdf)[number].get_textpage().get_text_range()


@pytest.mark.parametrize(("paper", "size_mm"), [("a4", 120), ("letter", 186), ("a3", 260.5)])
def test_the_patch_has_its_true_size_and_all_stays_inside_the_margins(noise_patch, tmp_path, paper, size_mm):
    pdf = printables.write_sheet(noise_patch, tmp_path / "sheet.pdf", paper=paper, size_mm=size_mm)
    (picture,) = pictures(pdf)
    assert box_mm(picture)[2:] - box_mm(picture)[:2] == pytest.approx([size_mm, size_mm], abs=0.02)
    inked = page(pdf).min(2) < 250
    assert np.array(inked.shape) / 4 == pytest.approx((PAPERS[paper].height_mm, PAPERS[paper].width_mm), abs=0.5)
    assert inked.sum() == inked[4 * 7 : -4 * 13, 4 * 7 : -4 * 7].sum()


def test_the_ruler_measures_100_mm(noise_patch, tmp_path):
    inked = page(printables.write_sheet(noise_patch, tmp_path / "sheet.pdf", size_mm=20), per_mm=10).min(2) < 200
    runs = [len(run) for row in inked[2000:] for run in row.tobytes().split(b"\0")]
    assert max(runs) / 10 == pytest.approx(100, abs=0.3)


def test_pixels_come_out_of_the_pdf_unchanged_and_tagged(run):
    (picture,) = pictures(run / "sheet.pdf")
    saved = Image.open(run / "patch.png")
    assert bytes(picture.get_data(decode_simple=True)) == saved.convert("RGB").tobytes()
    assert np.array_equal(picture.get_bitmap().to_pil().convert("RGB"), saved.convert("RGB"))
    assert b"/ICCBased" in (run / "sheet.pdf").read_bytes()


def test_the_sheet_says_what_it_is_and_how_to_print_it(cli, run):
    opened = patchgen.Run.open(run)
    near, far = opened.record.training.distance_m
    assert cli("sheet", run, "--size-mm", 60, "--size-mm", 30, "--copies", 3, "--paper", "letter")[0] == 0
    text = words(run / "sheet.pdf")
    for expected in ("toys.py:colours", '"red"', opened.patch().digest, "100%", "matte", "up ±20°"):
        assert expected in text
    assert f"60 mm wide: trained for {near / 2:.2f} to {far / 2:.2f} m" in text
    boxes = [box_mm(picture) for picture in pictures(run / "sheet.pdf")]
    assert [round(box[2] - box[0]) for box in boxes] == [60] * 3 + [30] * 3
    assert not any((a[:2] < b[2:] + 3).all() and (b[:2] < a[2:] + 3).all() for a, b in itertools.combinations(boxes, 2))
    assert cli("sheet", run, "--size-mm", 0)[0] == cli("sheet", run, "--paper", "b5")[0] == 2


def test_tiles_reassemble_to_the_patch(noise_patch, tmp_path):
    pdf = printables.write_sheet(noise_patch, tmp_path / "big.pdf", size_mm=400)
    left, top, width, height = (round(2 * length) for length in tile_window_mm(PAPERS["a4"]))
    margin, overlap = round(2 * MARGIN_MM), round(2 * OVERLAP_MM)
    whole = np.zeros((1400, 1400, 3), np.uint8)
    for number in range(len(pypdfium2.PdfDocument(pdf))):
        row, column = (int(n) - 1 for n in re.search(r"row (\d+) of \d+, column (\d+)", words(pdf, number)).groups())
        y, x = row * (height - overlap), column * (width - overlap)
        whole[y : y + height, x : x + width] = page(pdf, number, 2)[margin + top :, margin + left :][:height, :width]
    expected = np.asarray(noise_patch.image.convert("RGB").resize((800, 800), Image.Resampling.BILINEAR), float)
    assert np.abs(whole[16:816, 4:804] - expected).mean() < 3


def test_bleed_carries_the_edge_colour_past_the_cut(tmp_path):
    pdf = printables.write_sheet(patchgen.Patch(Image.new("RGBA", (50, 50), (0, 90, 200))), tmp_path / "sheet.pdf")
    left = box_mm(pictures(pdf)[0])[0]
    row = page(pdf, per_mm=10)[700]
    assert tuple(row[round(10 * (left - 1))]) == (0, 90, 200)
    assert tuple(row[round(10 * (left - 1.9))]) == (255, 255, 255)


def test_shop_files_carry_the_size_and_every_hole(tmp_path):
    ring = Image.new("RGBA", (400, 400))
    ImageDraw.Draw(ring).ellipse((0, 0, 399, 399), outline="red", width=100)
    png, svg = printables.write_shop_files(patchgen.Patch(ring), tmp_path, size_mm=80)
    assert 400 / Image.open(png).info["dpi"][0] * 25.4 == pytest.approx(80, abs=0.05)
    root = ElementTree.parse(svg).getroot()
    loops = [np.array(re.findall(r"[-\d.]+", loop), float).reshape(-1, 2) for loop in root[0].get("d").split("Z")[:-1]]
    radii = sorted((np.linalg.norm(loop - 40, axis=1) for loop in loops), key=np.mean)
    assert root.get("width") == "80mm"
    assert all(np.abs(found - expected).max() < 0.25 for found, expected in zip(radii, (20, 40), strict=True))


def test_marker_bits_are_opencvs(noise_patch):
    dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    for marker in [*Card(noise_patch).markers, *Card(noise_patch, "control").markers, *chart.MARKERS]:
        assert np.array_equal(marker.white, cv2.aruco.generateImageMarker(dictionary, marker.id, 6) > 0)


def test_cards_are_twins_with_their_markers_clear_of_the_patch(run):
    card = Card(patchgen.Run.open(run).patch())
    _, top, _, height = card.patch_box_mm
    assert all(m.top_mm + m.side_mm < top - 3 or m.top_mm > top + height + 3 for m in card.markers)
    first, second, bare = (find_markers(page(run / "cards.pdf", number)[..., 1].copy()) for number in range(3))
    assert (sorted(first), sorted(second), bare) == ([20, 21, 22, 23], [24, 25, 26, 27], {})
    assert np.allclose(first[20], second[24], atol=0.5)


def test_markers_grow_with_the_trained_distance(run):
    patch = patchgen.Run.open(run).patch()
    far = Card(replace(patch, purpose=replace(patch.purpose, distance_m=(1, 3))))
    assert 914 * far.marker_mm / 3000 * math.cos(math.radians(40)) >= 26


def test_the_report_has_a_soft_proof_and_the_cards_own_figure(run):
    findings = patchgen.jobs.report(run).findings[0]
    assert findings.simulated_card.count == findings.simulated.rates["patch"].count
    assert "will print it" in (run / "report.html").read_text()
