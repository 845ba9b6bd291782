"""HL7 version 2 over MLLP. Each block is `0B`, a message or a batch of them, and `1C 0D`.

    0B MSH|^~\\&|LAB|...|8859/2 CR PID|1||7||Jaro B9 CR 1C 0D
    0B MSH|^~\\&|LAB|...|UNICODE UTF-8 CR PID|1||7||Jaroš CR 1C 0D

framers.py parts the messages, labels.py knows HL7's names for charsets, message.py finds the fields that
matter in a message, replies.py remembers how each answer must go back, and converter.py puts these together
for one side. relay.py joins the two sides.
"""
