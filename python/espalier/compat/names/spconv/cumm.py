"""`espalier.compat.install` puts this folder on the path."""

from espalier.compat._aliases import alias

alias(__name__)
