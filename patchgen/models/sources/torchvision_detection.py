"""torchvision's detectors. They answer by their own post-processing, and are attacked on what goes into it."""

from typing import Any

import torch
from torch import Tensor, nn

from patchgen.models.detector import Detector, padded, softmax_odds


class Candidates(nn.Module):
    """Gives every box with its classes' log-odds or, if `finished`, the detector's own output."""

    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.detector: Any = detector

    def forward(self, inputs: Tensor, *, finished: bool = False) -> Any:
        if finished:
            return self.detector(list(inputs))
        images, _ = self.detector.transform(list(inputs))
        features = self.detector.backbone(images.tensors)
        features = {"0": features} if isinstance(features, Tensor) else features
        boxes, odds = (self._two_stage if hasattr(self.detector, "rpn") else self._one_stage)(images, features)
        down, across = (own / resized for own, resized in zip(inputs.shape[2:], images.image_sizes[0], strict=True))
        return boxes * boxes.new_tensor([across, down] * 2), odds

    def _one_stage(self, images: Any, features: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        net, maps = self.detector, list(features.values())
        head = net.head(maps)
        decode = getattr(net.box_coder, "decode_single", net.box_coder.decode)
        boxes = torch.stack(list(map(decode, head["bbox_regression"], net.anchor_generator(images, maps), strict=True)))
        odds = head["cls_logits"]
        if "bbox_ctrness" in head:
            odds = (odds.sigmoid() * head["bbox_ctrness"].sigmoid()).clamp_min(1e-24).sqrt().logit(1e-12)
        return boxes, _without_background(odds) if type(net).__name__ == "SSD" else odds

    def _two_stage(self, images: Any, features: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        heads, (proposals, _) = self.detector.roi_heads, self.detector.rpn(images, features)
        pooled = heads.box_roi_pool(features, proposals, images.image_sizes)
        logits, offsets = heads.box_predictor(heads.box_head(pooled))
        odds, counts = _without_background(logits), [len(each) for each in proposals]
        boxes = heads.box_coder.decode(offsets, proposals)[torch.arange(len(odds)), odds.argmax(1)]
        most = self.detector.rpn.post_nms_top_n()
        return (
            torch.stack([padded(each, most) for each in boxes.split(counts)]),
            torch.stack([padded(each, most, -30) for each in odds.split(counts)]),
        )


class TorchvisionDetector(Detector):
    decides = False

    def __init__(self, net: nn.Module, **options: Any) -> None:
        options["outputs"] = "logits"
        super().__init__(net if isinstance(net, Candidates) else Candidates(net.eval()), **options)

    def _answer(self, frames: Tensor) -> Tensor:
        found = self.net(self.to_input(frames), finished=True)
        rows = [torch.cat([each["boxes"], each["scores"][:, None], each["labels"][:, None]], 1) for each in found]
        return torch.stack(list(map(padded, rows)))


def own_size(net: Any) -> tuple[int, int]:
    """The height and width to which a detector would itself resize a 4:3 photo."""
    side = net.transform.min_size[-1]
    return net.transform.fixed_size or (side, min(net.transform.max_size, side * 4 // 3))


def _without_background(logits: Tensor) -> Tensor:
    odds = softmax_odds(logits)
    return torch.cat([torch.full_like(odds[..., :1], -30), odds[..., 1:]], -1)
