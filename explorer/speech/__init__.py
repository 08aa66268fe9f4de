"""Audio → features → UBM → i-vector posteriors."""

from explorer.speech.audio import Clip, Utterance
from explorer.speech.cepstra import FRAMES_PER_SECOND
from explorer.speech.extractor import Extractor
from explorer.speech.features import FrontEnd
from explorer.speech.ubm import UBM

__all__ = ["FRAMES_PER_SECOND", "UBM", "Clip", "Extractor", "FrontEnd", "Utterance"]
