"""A multivariate normal, fitted plainly or robustly to a matrix that may have blanks."""

from rarebird.compute.covariance.estimate import fit_covariance
from rarebird.compute.covariance.normal import Covariance

__all__ = ["Covariance", "fit_covariance"]
