"""Charts and widgets. They hold a selection and draw frames; the analysis is in the SQL that they are given."""

from workbench.views import charts
from workbench.views.explorer import Explorer
from workbench.views.figures import Figure
from workbench.views.filtered_page import FilteredPage
from workbench.views.savings_page import SavingsPage

__all__ = ["Explorer", "Figure", "FilteredPage", "SavingsPage", "charts"]
