"""Charts and widgets. They hold a selection and draw frames; the analysis is in the SQL that they are given."""

from workbench.views import charts
from workbench.views.curation import Curation
from workbench.views.explorer import Explorer
from workbench.views.figures import Figure
from workbench.views.filtered_page import FilteredPage
from workbench.views.graph_page import CodeGraphPage
from workbench.views.memory_page import MemoryPage
from workbench.views.savings_page import SavingsPage

__all__ = ["CodeGraphPage", "Curation", "Explorer", "Figure", "FilteredPage", "MemoryPage", "SavingsPage", "charts"]
