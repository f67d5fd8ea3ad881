"""Rendering the panorama: warping, exposure compensation, seams and multi-band blending."""
