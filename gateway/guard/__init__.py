"""Tells plain text from what conversion would make false. It changes no byte. Start at `scanner.py`.

scanner      follows one direction, and says how far it is text
window       the bytes that the rules below are shown, and the form of their answers
watch        what two directions share: the sign that marks a connection
controls     control bytes that text does not have
lengths      lengths that are true of what they frame, by the table in `length_formats`
checks       checks that are true of the record before them
tails        checks that stand just before a record's end
checksums    the sums and CRCs themselves
openings     protocols that are known by their first line
magic        files and protocols that are known by their first bytes
printers     print jobs with numbers or several code pages in them
instruments  blocks in a session of SCPI
starts       protocols that have a relay of their own
noise        bytes that no charset can make text of
datagrams    the verdict on a whole datagram
"""
