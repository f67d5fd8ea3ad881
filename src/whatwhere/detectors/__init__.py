"""Detectors that are trained from boxes or crops. ``docs/training/detectors.md`` is the manual.

To add a method, implement one of two `protocols`, and give it a line in `methods.METHODS`:

- A `WindowModel`, such as `sliding_window.hog`, computes feature planes for a pyramid level, and fits a
  `WindowClassifier` to windows. `WindowTrainer` samples the positives and mines the hard negatives.
- Any other method is a `MethodTrainer`. It turns training images into a `Finder`, which gives raw scored
  boxes for a picture.

`training` cross-validates, calibrates and chooses among methods. `inference` applies size priors, rotations,
non-maximum suppression and box regression. Models, classifiers and finders are `storable` dataclasses.

A *margin* is a raw score, scaled like an SVM's: 1 is surely an object and 0 is the decision boundary. Nothing
below `MIN_MARGIN` is listed. A *score* is a margin that has been calibrated into a probability.
"""
