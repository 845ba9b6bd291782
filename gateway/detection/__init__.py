"""Works out which charset some bytes are in.

`rank` prices bytes in each charset, and knows nothing of streams. The `Detector` builds on it: it takes
records, carries a `Prior`, and says what can pass without asking again. Start at `detector.py`.
"""
