"""One turn: ask the model, run its calls, and go on until it has answered or a limit is reached."""

from dataclasses import dataclass, field
from datetime import datetime
from threading import Event
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from workbench.api.tools import INSTRUCTIONS
from workbench.assistant import steps
from workbench.assistant.conversations import Conversation, Conversations
from workbench.config import AskSettings
from workbench.errors import WorkbenchError
from workbench.formatting import counted
from workbench.history import History
from workbench.models.messages import Call, Message

if TYPE_CHECKING:
    from workbench.models.chat import Chat

MAX_CALLS_A_STEP = 8

_ROLE = (
    "You answer questions from tools that only read. Prefer cost and explain for money, and search and session for "
    "what happened. Give only figures that a tool has returned, and say when they do not settle the question. Cite "
    "each session that you rely on by its whole session_id. Be brief."
)
_PLAN = "Before your calls, say in a few lines what you mean to do. The user approves them first."


@dataclass
class Listener:
    """Hears of a turn as it goes. Setting `stop` ends it."""

    stop: Event = field(default_factory=Event)

    def text(self, piece: str) -> None:
        """Of the answer that is being written."""

    def message(self, message: Message) -> None:
        """Each one, once it is kept."""


@dataclass
class Turn:
    history: History
    store: Conversations
    conversation: Conversation
    chat: "Chat"
    limits: AskSettings
    listener: Listener
    mark: int

    def add(self, message: Message) -> None:
        self.store.add(self.conversation, message, self.mark)
        self.listener.message(message)

    def go_on(self, approved: list[Call]) -> None:
        """Whatever ends it early is kept as a notice, and a failure is raised too."""
        from workbench.models.chat import LimitReached
        from workbench.models.waiting import Stopped

        try:
            self._run(approved)
            while self._step():
                self._run(self.conversation.messages[-1].calls)
        except LimitReached as limit:
            self.add(Message("notice", f"Stopped at a limit of this turn. {limit}"))
        except Stopped:
            self.add(Message("notice", "Stopped."))
        except WorkbenchError as error:
            self.add(Message("notice", str(error), is_error=True))
            raise

    def _step(self) -> bool:
        """Returns whether there are calls to run."""
        from workbench.models.chat import LimitReached

        turn = self.conversation.turn
        if sum(one.kind == "answer" for one in turn) >= self.limits.max_steps:
            raise LimitReached(f"It has taken {counted(self.limits.max_steps, 'step')}. A new question goes on.")
        if self.store.file.mark() != self.mark:
            raise WorkbenchError("A session was forgotten meanwhile. Ask again.")
        today = f"Today is {datetime.now(ZoneInfo(self.history.zone)):%A, %Y-%m-%d}, in {self.history.zone}."
        answer = self.chat.reply(
            f"ask-{self.conversation.conversation_id}", " ".join([_ROLE, INSTRUCTIONS, today, _PLAN * turn[0].is_plan]),
            self.conversation.context, left_usd=self.limits.max_usd - sum(one.counted_usd for one in turn),
            tools=steps.TOOLS, on_text=self.listener.text, stop=self.listener.stop,
        )  # fmt: skip
        self.add(answer)
        if answer.is_cut:
            self.add(Message("notice", "The answer was cut short, at the limit on its length or cost."))
        return bool(answer.calls) and not turn[0].is_plan

    def _run(self, calls: list[Call]) -> None:
        from workbench.models.waiting import Stopped

        for number, call in enumerate(calls):
            if self.listener.stop.is_set():
                raise Stopped
            result = Message("result", f"Make at most {MAX_CALLS_A_STEP} calls at once.", [], call.call_id, True)
            if number < MAX_CALLS_A_STEP:
                result = steps.result_of(self.history, call)
                self.conversation.sessions |= steps.sessions_quoted(self.history, call, result)
            self.add(result)
