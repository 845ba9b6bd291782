"""Lines in the manner of logs, tills, sensors and terminals, for the shape model to learn from.

Translations hardly use units, currency or box drawing. These patterns are model-written, and their
weights are judgements. In a pattern, {w} is a word of the language, {p} a phrase, {e} an English
word, {n} a number, {u} a unit, and {x|y} one of the choices.
"""

import random
import re

ANYWHERE = {
    "{n}{| }°{C|C|C|F}": 12,
    "{n}°{||| {e}|{N|E|S|W}|{n}'{n}\"{N|E}}": 4,
    "{e} {(°C)|[°C]|°C|(€)|(£)|(m²)|[µs]|(µg/m³)|€|£}": 2,
    "{°C|°C|°F|€|£|µs|m²}": 2,
    "{N°|n°|Nº|nº|№|№|§|§}{| }{n}": 5,
    "{n}{º|ª}{| {w}}": 2,
    "{£|£|£|£|€|€|€|¥|₪|฿}{||| }{n}": 14,
    "{n}{| | |\xa0}{€|€|€|€|€|€|£|¢|₪|₫|฿}{|||/{e}}": 14,
    "{n}{| }{u}": 8,
    # A table or an instrument's result has the unit in a field of its own.
    "{{n}|{n}|{e}}{,|;|\t|{bar}|^}{u}{||{,|;|{bar}}{n}}": 0.8,
    "{e} {({u})|[{u}]|{u}}": 1.5,
    "{n}{| }{μ{g|s|m}|{|k|M}Ω}": 0.7,
    "{n}{| }{m|m|cm|km|mm|ft|W/m|kg/m|m/s}{²|²|³}{|||/h}": 6,
    "{e}{·{e}|·{e}| ®| ™}": 1.5,
    "{{w}|{e}}{ ×|×}{n}": 1,
    "{|{n}|{n} }±{| }{n}": 4,
    "{n}{×| × | × | ÷ |× }{n}": 3,
    "{≤|≥|≈|≠|×}{| }{n}": 0.7,
    "{|{n}|{n} }{½|½|¼|¾}{| {e}}": 2.5,
    "{n} {N·m|kW·h|A·h|Pa·s}": 0.5,
    "{n}{| }°С": 1.5,
    "{n}{| }‰": 0.6,
    "{|Copyright }© {n} {e}": 3,
    "{e}{®|™}": 4,
    "{•|•|·|»|–|—} {p}": 4,
    "{p} {•|·|»|»|«|–|–|—|—} {|{p}}": 7,
    "{{n}–{n}|{w}—{w}|{w}–{w}|{e}—{e}}": 4,
    "{p}…": 3,
    "{“{p}”|“{p}”|‘{p}’|«{p}»|«{p}»|„{p}“|„{p}”|« {p} »|»{p}«|”{p}”}": 10,
    "{e}{’|’|’|’|’|´}{s|t|ll|re|{e}}": 5,
    "{¿{p}?|¡{p}!}": 1.5,
    "{w}\xa0{w}": 1.5,
    "{w}\xad{e}": 0.2,
    "{→|►|■|●|√|✓|★|♥} {p}": 1,
    "{p} {☺|☀|☺☺|❤\ufe0f}": 1.5,
    "{e}{=|: |:|_|-|/|.}{w}": 20,
    "{e}={\"{p}\"|'{p}'}": 5,
    '"{e}":{| }"{p}",': 5,
    "<{e}>{p}</{e}>": 6,
    "{{w}^{w}^{n}|{n};{w};{w}|{w}\t{n}\t{w}|{n},{w},{w}|{w}\\{w}|{n}{bar}{w}{bar}{w}}": 10,
    "{p} {{bar}|{bar}|-|/|&|>|=|+} {{p}|{n}}": 10,
    "{[{p}]|({p})|*** {p} ***|{p}>}": 6,
    "{p}{:|: | |   | x|#}{n}": 20,
    "{n}{ | | |}{w}": 12,
    "{\x02{p}\x03|\x02{n}\x03|{p}\x00|{e}\n\x00|{n}={e}\x01{n}={n}\x01}": 2,
    "{नमस्ते दुनिया|გამარჯობა მსოფლიო|வணக்கம் உலகம்|Բարեւ աշխարհ}": 0.3,
}
#: Rarer habits. Their lines are drawn last, so one more here leaves the others as they are. A change above
#: draws all lines anew, which moves the prices of rare shapes by up to 2 nats.
RARER = {
    "{n}.{º|ª}{| {w}| {w}}": 1,
    "{n}{º|ª}{A|-{n}}": 1,
    "{{n|N}.º|{n|N}.º|§§}{| | }{{n}|{n}|{w}}": 2,
    "{M|D|V|Sr|Prof|Av}{||.}{ª|ª|º}{| {w}}": 1,
    "{e}†": 0.2,
    "{••••|•••• ••••|••••••••}{| {n}}": 0.5,
    "{{e}|{n}}¦{{w}|{n}}¦{{e}|{n}}": 0.5,
    "{’{{n}|{n|s|t}{ | |-}{w}}|{w}’{w}’{w}|{w} ’{n|s|t} {w}}": 2,
}
#: A unit of measure with a sign outside ASCII: alone, over or under another unit, or under a count.
UNIT = (
    "{"
    + "|".join(
        [
            *["µ{g|s|m|l|L|A|F|V|S|W|mol|Sv}"] * 3,
            "µ{g|mol|S|Sv|IU}/{L|l|mL|dL|kg|cm|h|m³}",
            "{ng|pg|mg|U|cells|K|10^3|10*6|x10E3|}/µ{L|L|l|s|m}",
            "°{C|F}{||/min}",
        ]
    )
    + "}"
)
EAST_ASIAN = {
    "{n}{℃|℃|℃|℃|％|％|㎡|㎏|㎞|㎝|㎜|㎖|‰|°}": 14,
    "{￥|￥|￥|￦|〒|№|℡}{n}": 5,
    "{①|②|③|④|⑤|Ⅰ|Ⅱ|Ⅲ}{| }{w}": 8,
    "{★|☆|●|○|■|□|◆|◇|▲|▼|◎|※|→|・|㈱|㈜}{|| }{p}": 10,
    "{p}{★|☆|♪|～|〜|…|……|・・・|！|！！|？|→{w}}": 8,
    "{【{w}】|「{p}」|『{w}』|（{w}）|《{w}》|“{w}”}{|{p}}": 10,
    "{w}{：|　|／|・|－}{{w}|{n}}": 12,
    "{|{w}}{１|２|３|１０|２５|２０１４}{w}": 5,
    "{ＡＢＣ|ＯＫ|Ｎｏ|ＰＣ|Ｘ}{|{w}}": 2,
    "{|{w}}{n}{w}": 15,
    "{{n}|{w}}{～|〜|×}{n}": 4,
    "{n}{,|;|{bar}|^}{w}{||{,|;|{bar}|^}{{n}|{w}}}": 25,
    "{e}{w}": 6,
    "{w}{e}": 3,
}
# Whatever a message holds may stand in a field, at the *.
FIELDS = [
    *("<{e}>*</{e}>", '"{e}":"*"', "{e}='*'", "{e}{=|:}*", "[*]", "(*)", "{n}{;|,}*{;|,}{n}"),
    *("{e}{bar}*{bar}{n}", "{n}^*^{e}", "{e}\t*\t{n}", "\x02*\x03"),
]
# The left edge, fill, junction and right edge of a row of a frame.
RULES = ["┌─┬┐", "└─┴┘", "├─┼┤", "╔═╦╗", "╚═╩╝", "╠═╬╣"] * 4 + [
    "╟─╫╢",
    "╒═╤╕",
    "╘═╧╛",
    "╓─╥╖",
    "╙─╨╜",
    "╞═╪╡",
]
RULES += ["┏━┳┓", "┗━┻┛", "┣━╋┫"]
_BAR = "\uffff"  # stands for a literal | until the choices are made
_INNERMOST = re.compile(r"\{([^{}]*)\}")


class Writer:
    """Writes lines from the patterns, with the words of one language."""

    def __init__(
        self, dice: random.Random, sentences: list[str], english: list[str], east_asian: bool
    ) -> None:
        self.dice = dice
        self.sentences = sentences
        self.english = english
        self.east_asian = east_asian

    def line(self, patterns: dict[str, float] | None = None) -> str:
        if not patterns and self.dice.random() < 0.07:
            text = self.dice.choice(["", "", "", "  ", "{e} "]) + self._drawing()
        else:
            text = self._message(patterns)
        if self.dice.random() < 0.25:
            text = self.dice.choice(FIELDS).replace("*", text)
        while "{" in text:
            text = _INNERMOST.sub(self._expand, text)
        return text.replace(_BAR, "|")

    def _message(self, patterns: dict[str, float] | None) -> str:
        patterns = patterns or (EAST_ASIAN if self.east_asian and self.dice.random() < 0.6 else ANYWHERE)
        chosen = self.dice.choices(list(patterns), list(patterns.values()), k=self.dice.randint(1, 2))
        lead = self.dice.choice(["", "", "{p} ", "{w}: ", "{e}=", "{e} "])
        text = lead + self.dice.choice([" ", " ", ", ", ";"]).join(chosen)
        return text + self.dice.choice(["", "", "", " {p}", "."])

    def _expand(self, match: re.Match[str]) -> str:
        match match[1]:
            case "w":
                return self.phrase(self.sentences, 1)
            case "p":
                return self.phrase(self.sentences, self.dice.randint(1, 3))
            case "e":
                return self.phrase(self.english, 1)
            case "n":
                return self.dice.choice(["1", "2", "25", "40", "368", "2017", "7.5", "19.04", "3,60"])
            case "u":
                return UNIT
            case "bar":
                return _BAR
        return self.dice.choice(match[1].split("|"))

    def phrase(self, sentences: list[str], length: int) -> str:
        found = re.findall(r"[\w\u0e31-\u0e4e]{1,12}", self.dice.choice(sentences)) or ["x"]
        start = self.dice.choice([0, self.dice.randrange(len(found))])
        return " ".join(found[start : start + length])

    def _drawing(self) -> str:
        dice = self.dice
        text = self.phrase(self.sentences, 2)
        left, fill, junction, right = dice.choice(RULES)
        rule = fill * dice.randint(1, 12)
        side = dice.choice("││║║┃" if fill == "━" else "│║")
        shades = "".join(
            dice.choice("░░▒▒▓▓████▀▄▌▐") * dice.randint(1, 5) for _ in range(dice.randint(1, 4))
        )
        pad = " " * dice.randint(0, 3)
        return dice.choice(
            [
                left + rule + right,
                left + rule + junction + rule + right,
                f"{left}{rule} {text} {rule}{right}",
                f"{side} {text}{pad}{side}",
                f"{side}{pad}{text} {side} {dice.randrange(999)} {side}",
                f"{dice.choice('├└')}{'─' * dice.randint(1, 3)}{pad[:1]}{text}",
                rule * 2,
                f"{rule} {text} {rule}",
                shades,
                f"{shades}{pad}{text}{pad}{shades[::-1]}",
                f"{text} [{shades}] {dice.randrange(100)}%",
            ]
        )
