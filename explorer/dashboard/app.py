"""The dashboard as a file for ``panel serve``, which runs it once for each session."""

from explorer.dashboard.page import open_page

open_page()
