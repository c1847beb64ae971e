"""A ChatGPT conversation: a tree of nodes, of which the branch that ends at `current_node` was kept."""

from typing import Any

from workbench.readers.conversation import Conversation as Talk
from workbench.readers.exports.files import Files
from workbench.readers.records import KINDS_OF_ROLES, MessagePart, Rows, TitleRank
from workbench.readers.shapes import Shape, Time, moment, revision_at


class Author(Shape):
    role: str | None = None
    name: str | None = None


class Thought(Shape):
    content: str | None = None


class Content(Shape):
    content_type: str | None = None
    parts: list[Any] | None = None
    text: str | None = None
    result: str | None = None
    content: str | None = None
    thoughts: list[Thought] | None = None

    def prose(self) -> str:
        pieces = (
            part if not isinstance(part, dict) else "[image]" if _image_id(part) else part.get("text")
            for part in self.parts or [self.text or self.result]
        )
        return "\n\n".join(piece for piece in pieces if piece and isinstance(piece, str))


class Attachment(Shape):
    id: str | None = None
    name: str | None = None


class Metadata(Shape):
    attachments: list[Attachment] | None = None
    model_slug: str | None = None
    is_visually_hidden_from_conversation: bool | None = None


class Message(Shape):
    author: Author | None = None
    create_time: Time = None
    content: Content | None = None
    recipient: str | None = None
    metadata: Metadata | None = None


class Node(Shape):
    parent: str | None = None
    message: Message | None = None


class Conversation(Shape):
    conversation_id: str | None = None
    id: str | None = None
    title: str | None = None
    create_time: Time = None
    update_time: Time = None
    default_model_slug: str | None = None
    mapping: dict[str, Node] | None = None
    current_node: str | None = None


def take(chat: Conversation, files: Files, rows: Rows) -> None:
    """All the nodes between two prompts make one reply."""
    talk = Talk.begin(rows, f"chatgpt:{chat.conversation_id or chat.id}", started_at=moment(chat.create_time))
    revision, at = revision_at(moment(chat.update_time)), talk.thread.started_at
    talk.name(chat.title, TitleRank.GENERATED, revision)
    reply: MessagePart | None = None
    for number, (node_id, message) in enumerate(_kept_branch(chat) if talk.wants_text else [], 1):
        role, content = (message.author or Author()).role, message.content or Content()
        metadata, key, text = message.metadata or Metadata(), f"{talk.session_id}:{node_id}", content.prose()
        # A regenerated reply or a clock's drift must not reorder the branch.
        at = max(filter(None, [at if number > 1 else None, moment(message.create_time)]), default=at)
        images = [file_id for part in content.parts or [] if (file_id := _image_id(part))]
        is_answer = role == "tool" and talk.answer(None, at, text, content.content_type == "system_error")
        if (is_answer or metadata.is_visually_hidden_from_conversation) and not (role == "tool" and images):
            continue
        if role == "assistant" or (role == "tool" and images):
            # One part for the whole of it, so that a later export replaces a reply whose end was regenerated.
            part = reply = reply or talk.say(key, number, at, "reply", None, revision=revision)
            is_call = role == "assistant" and (message.recipient not in (None, "all") or content.content_type == "code")
            said = "\n\n".join(["[image]"] * len(images)) if role == "tool" else None if is_call else text
            reply.text = _joined(reply.text, said)
            reply.thinking = _joined(reply.thinking, *(one.content for one in content.thoughts or []), content.content)
            default_model = None if chat.default_model_slug == "auto" else chat.default_model_slug
            reply.model = metadata.model_slug or reply.model or default_model
            if is_call:
                talk.answer(None, None, None, None)  # The call before this one got no answer.
                talk.call(reply, node_id, "code" if message.recipient in (None, "all") else message.recipient, text)
        else:
            names = (f"[{one.name}]" for one in metadata.attachments or [] if one.name and one.id not in images)
            kind = KINDS_OF_ROLES.get(role, "injected")
            part = talk.say(key, number, at, kind, _joined(text, *names), revision=revision)
            reply = None if role == "user" else reply
        for file_id in images:
            files.attach(rows, part, file_id)


def _joined(*texts: str | None) -> str | None:
    return "\n\n".join(filter(None, texts)) or None


def _kept_branch(chat: Conversation) -> list[tuple[str, Message]]:
    nodes, branch = chat.mapping or {}, dict[str, Message | None]()
    node_id = chat.current_node if chat.current_node in nodes else next(reversed(nodes), None)
    while node_id in nodes and node_id not in branch:
        branch[node_id] = nodes[node_id].message
        node_id = nodes[node_id].parent
    return [(node_id, message) for node_id, message in reversed(branch.items()) if message]


def _image_id(part: object) -> str | None:
    if isinstance(part, dict) and "audio" not in str(part.get("content_type")) and part.get("asset_pointer"):
        return str(part["asset_pointer"]).rpartition("://")[2]
    return None
