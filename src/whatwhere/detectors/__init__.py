"""Detectors that are trained from boxes or crops. ``docs/detectors.md`` is the manual.

To add a method, implement one of two things from `protocols`, and give it a line in `methods.METHODS`:

- A `WindowModel` (`hog_windows` is one) computes planes for a pyramid level, and fits a `WindowClassifier`
  to positive and negative windows. `WindowLearner` chooses the windows, samples, mirrors and mines.
- Any other method is a `Learner`. It is made from a model's class and a `Lesson`, and turns some `Scene`s
  into a `Finder`, which gives raw scored boxes for a picture. Either tells a `ProgressTracker` often how far it is.

`training` validates, calibrates and chooses among methods. `Detector` applies context and rotations, then
suppresses and refines. Models, classifiers and finders are `storable` dataclasses, and are saved with it.
Margins are scaled like an SVM's: 1 is surely an object, 0 is in doubt, and nothing below `FLOOR` is listed.
"""
