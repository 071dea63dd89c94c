"""Users' own models, in each form that they keep them in."""

import json
import pickle

import onnx
import pytest
import safetensors.torch
import timm
import torch
import torchvision
import transformers
from conftest import TOY
from onnx import TensorProto, helper, numpy_helper
from toys import LABELS, SIDE, Colours

import patchgen
from patchgen.models.class_names import read_class_names

FRAMES = torch.rand(3, 3, SIDE, SIDE, generator=torch.Generator().manual_seed(0))


def onnx_file(path, weight, shape, last="Identity", channels_last=False):
    """The mean of each channel, through one dense layer."""
    nodes = [
        helper.make_node("ReduceMean", ["x"], ["mean"], axes=[1, 2] if channels_last else [2, 3], keepdims=0),
        helper.make_node("MatMul", ["mean", "weight"], ["dense"]),
        helper.make_node(last, ["dense"], ["y"]),
    ]
    ends = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, each)] for name, each in (("x", shape), ("y", None))
    )
    graph = helper.make_graph(nodes, "toy", *ends, [numpy_helper.from_array(weight.numpy(), "weight")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return str(path)


@pytest.mark.parametrize("form", ["safetensors", "state dict", "checkpoint"])
def test_a_timm_architecture_takes_own_weights_and_their_class_count(form, tmp_path):
    net, path = timm.create_model("test_resnet", num_classes=5).eval(), tmp_path / "my@weights.pth"
    if form == "safetensors":
        safetensors.torch.save_file(net.state_dict(), path := path.with_suffix(".safetensors"))
    else:
        wrapped = {"epoch": 3, "state_dict": {f"module.{key}": value for key, value in net.state_dict().items()}}
        torch.save(wrapped if form == "checkpoint" else net.state_dict(), path)
    model = patchgen.load_model(f"timm:test_resnet@{path}", mean=0, std=1, input_size=SIDE)
    assert torch.allclose(model(FRAMES), net(FRAMES), atol=1e-6)
    assert (model.labels, model.name) == (tuple("01234"), f"timm:test_resnet@{path.name}")
    with pytest.raises(patchgen.InputError, match="does not fit this architecture"):
        patchgen.load_model(f"timm:test_vit@{path}")


def test_a_torchvision_architecture_takes_own_weights(tmp_path):
    net = torchvision.models.squeezenet1_1(num_classes=2).eval()
    torch.save(net.state_dict(), tmp_path / "w.pt")
    model = patchgen.load_model(f"torchvision:squeezenet1_1@{tmp_path / 'w.pt'}", mean=0, std=1, input_size=SIDE)
    assert torch.allclose(model(FRAMES), net(FRAMES))


def test_weights_never_run_pickled_code(tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "w.pth").write_bytes(pickle.dumps(Touches(), protocol=2))
    with pytest.raises(patchgen.InputError, match="only running its code"):
        patchgen.load_model(f"timm:test_resnet@{tmp_path / 'w.pth'}")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("channels_last", [False, True])
def test_onnx_of_a_fixed_batch_and_either_layout(channels_last, tmp_path):
    weight = torch.arange(12.0).view(3, 4)
    shape = [2, SIDE, SIDE, 3] if channels_last else [2, 3, SIDE, SIDE]
    spec = onnx_file(tmp_path / "m.onnx", weight, shape, channels_last=channels_last)
    model = patchgen.load_model(spec, channels="bgr", mean="104,117,123")
    expected = (255 * FRAMES.flip(1).mean((2, 3)) - torch.tensor([104, 117, 123])) @ weight
    assert torch.allclose(model(FRAMES), expected, atol=0.05)


def test_a_lone_onnx_probability_is_not_taken_for_a_logit(tmp_path):
    model = patchgen.load_model(onnx_file(tmp_path / "m.onnx", -torch.ones(3, 1), ["n", 3, SIDE, SIDE], "Sigmoid"))
    assert torch.allclose(model(FRAMES).softmax(1)[:, 1], (-FRAMES.mean((2, 3)).sum(1)).sigmoid(), atol=1e-5)


def test_onnx_is_attacked_through_a_surrogate(cli, scenes, tmp_path):
    weight = torch.cat([torch.zeros(3, 1), 100 * (torch.eye(3) * 1.5 - 0.5)], 1) + torch.tensor([3.0, 0, 0, 0]) / 3
    spec, labels = onnx_file(tmp_path / "m.onnx", weight, ["n", 3, SIDE, SIDE]), tmp_path / "labels.txt"
    labels.write_text("\n".join(LABELS))
    train = ["train", "--model", spec, "--labels", labels, "--target", "red", "--photos", scenes, "--steps", 40]
    code, text = cli(*train, "--out", tmp_path / "run")
    assert code == 2 and "--surrogate" in text
    assert cli(*train, "--surrogate", TOY, "--out", tmp_path / "run")[0] == 0
    patch = json.loads((tmp_path / "run/report.json").read_text())["results"][0]
    assert patch["model"] == "m.onnx" and patch["success"] > 0.8
    code, text = cli("train", "--resume", "--out", tmp_path / "run")
    assert code == 2 and "is code" in text


def test_an_exported_program_is_trained_on_and_counts_as_code(cli, scenes, tmp_path):
    torch.export.save(torch.export.export(Colours().eval(), (FRAMES[:2],)), path := tmp_path / "m.pt2")
    assert torch.allclose(patchgen.load_model(str(path))(FRAMES), Colours().eval()(FRAMES))
    run = patchgen.jobs.train(out=tmp_path / "run", model=str(path), target=1, photos=scenes, steps=40)
    assert run.trials(run.scored()).rate().success > 0.8
    code, text = cli("evaluate", run.folder)
    assert code == 2 and "is code" in text


def test_a_transformers_folder_brings_its_labels_and_preprocessing(tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.ViTConfig(image_size=32, patch_size=8, id2label={0: "cat", 1: "dog"}, **sizes)
    net = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32}, image_mean=[0.4, 0.5, 0.6])
    net.save_pretrained(tmp_path), processor.save_pretrained(tmp_path)
    model, picture = patchgen.load_model(str(tmp_path)), (FRAMES[0, :, :40] * 255).byte().permute(1, 2, 0)
    expected = net(**processor(picture.numpy(), return_tensors="pt")).logits
    assert model.labels == ("cat", "dog")
    assert torch.allclose(model(model.framing.apply(picture)[None]), expected, atol=1e-3)
    assert patchgen.load_model(f"hf:{tmp_path}", kind="embedder")(FRAMES[..., :32, :32]).shape == (3, 16)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.txt", "\ufeffcat\r\n\r\nbig dog\r\n=1+1\r\n"),
        ("l.TXT", "labels\n0 cat\n1 big dog\n2 =1+1"),
        ("l.csv", "\ufeffMy classes;\r\n\r\nid;name\r\n2;=1+1\r\n0;cat\r\n1;big dog\r\n"),
        ("l.csv", 'Export of 3 May\ncat,1\n"big dog",2\n=1+1,3\n'),
        ("l.csv", "label\ncat\nbig dog\n=1+1\n"),
        ("l.csv", "cat, big dog, =1+1\n"),
        ("l.json", '["cat", "big dog", "=1+1"]'),
        ("l.json", '\ufeff{"big dog": 1, "cat": 0, "=1+1": 2}'),
        ("l.json", '{"id2label": {"2": "=1+1", "0": "cat", "1": ["n02", "big dog"]}}'),
        ("l.yaml", "names:\n  0: cat\n  1: big dog\n  2: =1+1\n"),
    ],
)
def test_label_files_as_people_save_them(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert read_class_names(tmp_path / name) == ["cat", "big dog", "=1+1"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("l.txt", "My classes\ngrey\nred\ngreen\nblue", "title row"),
        ("l.csv", "0,a\n1,b\n3,c\n4,d", "index 3"),
        ("l.csv", "a,b\nc,d\ne,f\ng,h", "which column"),
        ("l.json", "{", "cannot be parsed"),
        ("l.csv", "", "no labels"),
    ],
)
def test_an_unclear_label_file_names_the_cause(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(patchgen.InputError, match=cause):
        patchgen.load_model(TOY, labels=tmp_path / name)
