"""System name → fitted back end: the registry, one specification per system, and the shared training stages.

The specifications import NumPy only when they fit, because the command line builds its flags from them.
"""

from explorer.systems.recipe import Recipe
from explorer.systems.registry import SYSTEM_NAMES, SYSTEMS, get_system
from explorer.systems.setting import Setting
from explorer.systems.specification import System

__all__ = ["SYSTEMS", "SYSTEM_NAMES", "Recipe", "Setting", "System", "get_system"]
