"""ASTM E1381 (CLSI LIS1), as laboratory analysers and their hosts speak it. Either side may send.

    sender              gateway              receiver
      ENQ ───────────────────────────────────▶
          ◀─────────────────────────────────── ACK
      frame 1 ────────────▶ frame 1, ETB ────▶
                            ◀───────────────── ACK
                            frame 2, ETX ────▶
          ◀──────────── ACK ◀───────────────── ACK
      EOT ───────────────────────────────────▶

ENQ, its answer and EOT pass straight through, so the two ends settle contention themselves. frames.py has
the wire format, text.py converts the text, transfer.py follows one transfer, and relay.py joins the sides.
"""
