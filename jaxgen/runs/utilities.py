"""The public import path of `TextUtility`."""

from jaxgen.generation.mbr_utilities import TextUtility

__all__ = ["TextUtility"]
