"""An anchor-free detector: a small head on DINOv2's frozen features predicts a centre map and box sides."""
