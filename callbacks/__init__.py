"""What hooks into a run."""

from numeracy.callbacks.datastore import DatastoreWriter
from numeracy.callbacks.innumeracy import InnumeracyTrace

__all__ = ["DatastoreWriter", "InnumeracyTrace"]
