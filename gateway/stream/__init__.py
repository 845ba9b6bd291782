"""One direction of text, in a named or a detected charset. Start at `stream.py`.

stream       the object for a direction: its buffer, its hold, and the stage that converts
guarded      the same for plain text under the guard, with what becomes of a sign or another protocol
stage        the interface of a stage, and the one loop that drains one
readers      builds the stage for a sender, from its `options`
named        from a named charset
detecting    from a detected one, with the help of `checkpoints` and `jis`
encoding     the way back
repairing    undoes an earlier wrong decoding
labels       obeys and rewrites the labels in a text, and `xml` does so for XML
references   writes `&#N;` for what a charset lacks
"""
