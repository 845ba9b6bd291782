"""Remembers the label of each message, so that its answer can go back under the same one.

    unanswered.remember(b"42", label)       # MSH-10 of a message
    unanswered.answer(b"42")                # MSA-2 of a reply; gives `label`

The receiver cannot be left to do this. It has seen `UNICODE UTF-8`, and HAPI and python-hl7 do not copy
MSH-18 into an acknowledgement anyway.
"""

from collections import OrderedDict

from .labels import Hl7Label

MAX_UNANSWERED = 1000
#: A message may be answered more than once: by a commit acknowledgement, and later by the application.
MAX_ANSWERED = 1000
#: The longest MSH-10 of any version of HL7.
_MAX_ID = 199
#: Roughly what an entry takes. Labels are shared.
_ENTRY_SIZE = 256


class Unanswered:
    """The messages that one side has sent."""

    def __init__(self) -> None:
        #: By control ID, the oldest first.
        self._waiting: OrderedDict[bytes, Hl7Label] = OrderedDict()
        self._answered: OrderedDict[bytes, Hl7Label] = OrderedDict()
        #: How many blocks are due an answer, with a label or without.
        self.count = 0
        #: The label of the latest message that had one.
        self.latest: Hl7Label | None = None

    @property
    def size(self) -> int:
        """In bytes."""
        return _ENTRY_SIZE * (len(self._waiting) + len(self._answered))

    def remember(self, control_id: bytes, label: Hl7Label | None) -> None:
        """Senders use their IDs again, so a message with no label displaces an older one too."""
        key = _key(control_id)
        self._waiting.pop(key, None)
        self._answered.pop(key, None)
        if label:
            _add(self._waiting, key, label, MAX_UNANSWERED)
            self.latest = label if any(label.names) else self.latest

    def answer(self, control_id: bytes) -> Hl7Label | None:
        key = _key(control_id)
        label = self._waiting.pop(key, None)
        if label is None:
            return self._answered.get(key)
        _add(self._answered, key, label, MAX_ANSWERED)
        return label


def _key(control_id: bytes) -> bytes:
    """Senders pad their IDs with spaces, which a receiver's parser may trim."""
    return control_id.strip()[:_MAX_ID]


def _add(labels: OrderedDict[bytes, Hl7Label], key: bytes, label: Hl7Label, limit: int) -> None:
    labels[key] = label
    if len(labels) > limit:
        labels.popitem(last=False)
