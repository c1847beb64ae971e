"""Charts and widgets. They hold a selection and draw frames; the analysis is in the SQL that they are given."""

from workbench.views import chain_chart, charts, session_charts, why_charts
from workbench.views.activity_page import ActivityPage
from workbench.views.ask_page import AskPage
from workbench.views.context_page import ContextPage
from workbench.views.curation import Curation
from workbench.views.explorer import Explorer
from workbench.views.figures import Figure
from workbench.views.filtered_page import FilteredPage
from workbench.views.graph_page import CodeGraphPage
from workbench.views.instructions_page import InstructionsPage
from workbench.views.ledger_backups import LedgerBackups
from workbench.views.ledger_page import LedgerPage
from workbench.views.ledger_reviews import LedgerReviews
from workbench.views.memory_page import MemoryPage
from workbench.views.model_setup import ModelSetup
from workbench.views.operations import Automation, OperationsPage, Sharing
from workbench.views.paraphrases import paraphrases
from workbench.views.reader import Reader
from workbench.views.recall import RecallReview
from workbench.views.savings_page import SavingsPage
from workbench.views.sessions_page import SessionsPage
from workbench.views.team_page import TeamPage
from workbench.views.why_page import WhyPage

__all__ = [
    "ActivityPage",
    "AskPage",
    "Automation",
    "CodeGraphPage",
    "ContextPage",
    "Curation",
    "Explorer",
    "Figure",
    "FilteredPage",
    "InstructionsPage",
    "LedgerBackups",
    "LedgerPage",
    "LedgerReviews",
    "MemoryPage",
    "ModelSetup",
    "OperationsPage",
    "Reader",
    "RecallReview",
    "SavingsPage",
    "SessionsPage",
    "Sharing",
    "TeamPage",
    "WhyPage",
    "chain_chart",
    "charts",
    "paraphrases",
    "session_charts",
    "why_charts",
]
