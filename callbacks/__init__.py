"""What hooks into a run."""

from numeracy.callbacks.datastore import BuildDatastore
from numeracy.callbacks.innumeracy import InnumeracyTrace

__all__ = ["BuildDatastore", "InnumeracyTrace"]
