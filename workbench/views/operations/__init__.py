"""The Operations page."""

from workbench.views.operations.automation import Automation
from workbench.views.operations.page import OperationsPage
from workbench.views.operations.sharing import Sharing

__all__ = ["Automation", "OperationsPage", "Sharing"]
