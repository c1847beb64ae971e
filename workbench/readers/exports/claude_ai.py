"""A claude.ai conversation: a list of messages, with tool calls and their results among a reply's blocks."""

import binascii
from contextlib import suppress

from workbench.readers.blocks import KNOWN_BLOCKS, Block
from workbench.readers.conversation import Conversation
from workbench.readers.exports.files import Files
from workbench.readers.records import Rows, TitleRank
from workbench.readers.shapes import Shape, Time, moment, revision_at

_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class Attachment(Shape):
    file_name: str | None = None
    file_uuid: str | None = None
    extracted_content: str | None = None
    data: str | None = None


class ChatBlock(Block):
    source: Attachment | None = None


class Message(Shape):
    uuid: str | None = None
    sender: str | None = None
    created_at: Time = None
    text: str | None = None
    content: list[ChatBlock] | None = None
    attachments: list[Attachment] | None = None
    files: list[Attachment] | None = None


class Chat(Shape):
    uuid: str | None = None
    name: str | None = None
    created_at: Time = None
    updated_at: Time = None
    chat_messages: list[Message] | None = None


def take(chat: Chat, files: Files, rows: Rows) -> None:
    talk = Conversation.begin(rows, f"claude-ai:{chat.uuid}", started_at=moment(chat.created_at))
    revision, at = revision_at(moment(chat.updated_at)), talk.thread.started_at
    talk.name(chat.name, TitleRank.GENERATED, revision)
    for number, message in enumerate(chat.chat_messages or [] if talk.wants_text else [], 1):
        at = moment(message.created_at) or at
        pictures = [one for one in message.files or [] if (one.file_name or "").lower().endswith(_IMAGE_ENDINGS)]
        blocks: list[Block] = [
            *(block for block in message.content or [ChatBlock("text", message.text)] if block.type in KNOWN_BLOCKS),
            *(Block("image") for _ in pictures),
        ]
        blocks += [
            Block(text=f"[{one.file_name or 'document'}]\n{one.extracted_content or ''}")
            for one in message.attachments or []
        ]
        key = f"{talk.session_id}:{message.uuid or number}"
        part = talk.say(key, number, at, "prompt" if message.sender == "human" else "reply", blocks, revision=revision)
        for index, picture in enumerate(pictures):
            files.attach(rows, part, picture.file_uuid or f"file-{index}", picture.file_name)
        for index, block in enumerate(message.content or []):
            if block.type == "image" and block.source and block.source.data:
                with suppress(ValueError):
                    files.attach(rows, part, str(index), content=binascii.a2b_base64(block.source.data))
