"""The page: controls and a URL → a `View` → an `Experiment` → the open tab's cards. It holds no mathematics."""
