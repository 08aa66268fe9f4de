"""One module a tab."""

from explorer.dashboard.tabs.base import Tab
from explorer.dashboard.tabs.compare import CompareTab
from explorer.dashboard.tabs.cost import CostTab
from explorer.dashboard.tabs.duration import DurationTab
from explorer.dashboard.tabs.inside import InsideTab
from explorer.dashboard.tabs.listen import ListenTab
from explorer.dashboard.tabs.playground import PlaygroundTab
from explorer.dashboard.tabs.wpcml import WPCMLTab
from explorer.dashboard.tabs.your_data import YourDataTab

#: By their name in a URL, in the order shown.
TABS: dict[str, type[Tab]] = {
    "compare": CompareTab,
    "duration": DurationTab,
    "cost": CostTab,
    "inside": InsideTab,
    "wpcml": WPCMLTab,
    "playground": PlaygroundTab,
    "listen": ListenTab,
    "your-data": YourDataTab,
}
