"""Whole models. They are an optional part of the package, since they need more libraries."""

from espalier.models import trellis as trellis
