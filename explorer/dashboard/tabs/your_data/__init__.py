"""The Your data tab: one section for each kind of input."""

from explorer.dashboard.tabs.your_data.tab import YourDataTab

__all__ = ["YourDataTab"]
