"""Pretreatments of X. Pass a list of them as `steps=`, and they become part of the model."""

from ._detrend import Detrend
from ._emsc import EMSC
from ._keep import Keep
from ._log import Log
from ._msc import MSC
from ._normalize import Normalize
from ._pqn import PQN
from ._savitzky_golay import SavitzkyGolay
from ._snv import SNV
from ._step import Step

__all__ = [
    "EMSC",
    "MSC",
    "PQN",
    "SNV",
    "Detrend",
    "Keep",
    "Log",
    "Normalize",
    "SavitzkyGolay",
    "Step",
]
