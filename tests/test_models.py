import sys

import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from torch import nn
from toys import LABELS, Colours, classifier

import patchgen
from patchgen import InputError
from patchgen.models.devices import choose_device
from patchgen.models.frozen.quick import quick_form
from patchgen.models.labels import find_class
from patchgen.photos.builtin import clutter

FRAMES = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))


def test_timm_model_matches_its_own_preprocessing(resnet):
    picture = Image.fromarray(clutter(3)).resize((640, 427))
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(resnet.net))
    with torch.no_grad():
        expected = resnet.net(transform(picture)[None])
        found = resnet(resnet.framing.apply(torch.from_numpy(np.array(picture)))[None] / 255)
    assert torch.allclose(found, expected, atol=0.05)


def test_torchvision_loads_saved_weights_with_labels_and_preprocessing(tmp_path, monkeypatch):
    weights = torchvision.models.get_model_weights("squeezenet1_1").DEFAULT
    net = torchvision.models.squeezenet1_1().eval()
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    torch.save(net.state_dict(), tmp_path / "hub/checkpoints" / weights.url.rpartition("/")[2])
    model = patchgen.load_model("torchvision:squeezenet1_1")
    picture = Image.fromarray(clutter(4)).resize((300, 500))
    with torch.no_grad():
        found = model(model.framing.apply(torch.from_numpy(np.array(picture)))[None] / 255)
        assert torch.allclose(found, net(weights.transforms()(picture)[None]), atol=0.01)
    assert model.labels[859] == "toaster"


def test_labels_are_found_by_synonym_case_or_index(resnet):
    assert find_class(resnet.labels, "Toaster") == find_class(resnet.labels, "859") == 859
    assert find_class(resnet.labels, "traffic_light") == find_class(resnet.labels, "stoplight") == 920


@pytest.mark.parametrize(("target", "mentions"), [("crane", "134.*517"), ("tostar", "859"), (1000, "0 to 999")])
def test_a_bad_target_lists_the_candidates(resnet, target, mentions):
    with pytest.raises(InputError, match=mentions):
        find_class(resnet.labels, target)


def test_the_users_model_is_left_as_it_was():
    net = Colours().train()
    before = {name: value.clone() for name, value in net.state_dict().items()}
    model = classifier(net)
    patchgen.evaluate(patchgen.train(model, target="red", steps=3), model, views=8)
    assert net.training
    assert all(parameter.requires_grad and parameter.grad is None for parameter in net.parameters())
    assert all(torch.equal(value, before[name]) for name, value in net.state_dict().items())


def test_probabilities_and_lone_outputs_become_logits():
    plain = classifier(Colours())(FRAMES).softmax(1)
    assert torch.allclose(classifier(nn.Sequential(Colours(), nn.Softmax(1)))(FRAMES).softmax(1), plain, atol=1e-5)
    lone = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 1))
    for net in (lone, nn.Sequential(lone, nn.Sigmoid())):
        found = classifier(net, labels=["real", "fake"])(FRAMES).softmax(1)[:, 1]
        assert torch.allclose(found, lone(FRAMES).sigmoid()[:, 0], atol=1e-5)


def test_bgr_models_get_bgr():
    red = torch.zeros(1, 3, 64, 64).index_fill(1, torch.tensor([0]), 1)
    assert LABELS[classifier(Colours(), channels="bgr")(red).argmax()] == "blue"


def test_a_model_file_can_import_its_neighbours_and_its_errors_name_the_line(tmp_path):
    (tmp_path / "neighbour.py").write_text("from toys import colours")
    (tmp_path / "mine.py").write_text("from neighbour import colours\ndef broken():\n    return 1 / 0\n")
    assert patchgen.load_model(f"{tmp_path}/mine.py:colours").name == "mine.py:colours"
    with pytest.raises(InputError, match="line 3 with ZeroDivisionError"):
        patchgen.load_model(f"{tmp_path}/mine.py:broken")
    assert str(tmp_path) not in sys.path


def test_wrong_labels_or_size_are_named():
    with pytest.raises(InputError, match="4 classes but has 2 labels"):
        classifier(Colours(), labels=["a", "b"])
    with pytest.raises(InputError, match="input_size"):
        patchgen.Classifier(nn.Sequential(nn.Flatten(), nn.Linear(10, 2)))
    with pytest.raises(InputError, match="cannot be used"):
        choose_device("abacus")


def test_the_quick_form_gives_the_models_scores(resnet):
    frames = torch.rand(3, 3, 224, 224)
    quick = quick_form(resnet, frames[:1])
    assert quick is not resnet
    with torch.no_grad():
        assert torch.allclose(quick(frames), resnet(frames), atol=1e-3)


class Reading(nn.Module):
    def __init__(self, read):
        super().__init__()
        self.read, self.head = read, nn.Linear(3 * 8 * 8, 4)

    def forward(self, x):
        self.got_channels_last = not x.is_contiguous()
        return self.head(self.read(x))


@pytest.mark.parametrize(
    ("read", "takes_channels_last"),
    [
        (lambda x: x.flatten(1), True),
        (lambda x: x.view(len(x), -1), False),
        (lambda x: x.as_strided((len(x), 192), (192, 1)), False),
    ],
)
def test_frames_are_laid_out_for_speed_only_where_the_answers_stay_the_same(read, takes_channels_last):
    net, frames = Reading(read), torch.rand(3, 3, 8, 8)
    answers = classifier(net, input_size=8)(frames)
    assert net.got_channels_last == takes_channels_last
    assert torch.allclose(answers, net(frames), atol=1e-6)
