"""Telnet (RFC 854): the text is converted, and the commands keep their bytes and their places.

relay          the two directions, and the gateway's own answers
direction      parts the commands from the text, and joins them again
commands       puts commands back into text that was held
negotiation    the options that the gateway answers itself
binary         file transfers and screens, which pass untouched
"""
