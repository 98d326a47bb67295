"""The `math` dialect: all of xDSL's ops."""

from xdsl.dialects.math import *  # noqa: F403  # pyright: ignore[reportWildcardImportFromLibrary]

from . import syntax

DIALECT = syntax.dialect("math", globals())
