"""Camera geometry: two views, triangulation, rectification and PnP."""
