"""The trained model of text, and the ranking of charsets for given bytes."""

from .model import text_cost
from .priors import AUTO
from .scorer import Guess, is_valid_utf8, load, rank

__all__ = ["AUTO", "Guess", "is_valid_utf8", "load", "rank", "text_cost"]
