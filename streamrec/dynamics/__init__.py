"""Linear dynamical models of moving faces, and the distances between them."""

from streamrec.dynamics.angles import kalman_gain, subspace_angles
from streamrec.dynamics.arma import Arma, Matrix, Vector, fit
from streamrec.dynamics.index import Index
from streamrec.dynamics.metric import Comparison, Distance, Metric, frobenius, gap, largest, martin
from streamrec.dynamics.weighted import weighted_angle

__all__ = [
    "Arma",
    "Comparison",
    "Distance",
    "Index",
    "Matrix",
    "Metric",
    "Vector",
    "fit",
    "frobenius",
    "gap",
    "kalman_gain",
    "largest",
    "martin",
    "subspace_angles",
    "weighted_angle",
]
