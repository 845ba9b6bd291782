"""Model-written sentences, each with the charsets in which it is tried."""

from gateway.charsets import lookup

SENTENCES = {
    "明天上午九点在三楼会议室讨论新的采购计划。": "GBK",
    "這家書店每個星期天下午都會舉辦免費的講座。": "Big5",
    "駅前の新しいパン屋は朝から行列ができています。": "Shift_JIS EUC-JP ISO-2022-JP",
    "내일 아침에는 전국에 비가 내리겠습니다.": "EUC-KR johab",
    "Поезд на Казань прибывает к третьей платформе.": "windows-1251 KOI8-R IBM866 ISO-8859-5 x-mac-cyrillic",
    "Її брат щоранку їздить на роботу велосипедом.": "windows-1251 KOI8-U",
    "Άνοιξε το παράθυρο γιατί κάνει πολλή ζέστη.": "windows-1253 ISO-8859-7 cp737",
    "הרכבת לחיפה יוצאת בעוד עשר דקות מהרציף השני.": "windows-1255 cp862",
    "يفتح المتحف أبوابه كل يوم في الساعة التاسعة.": "windows-1256 ISO-8859-6 cp720",
    "พรุ่งนี้ร้านจะเปิดตั้งแต่เก้าโมงเช้า": "windows-874",
    "Fünf Bäcker müssen täglich größere Brötchen für die Gäste backen.": "windows-1252 cp850 macintosh cp273",
    "L'été dernier, nous étions à côté de la forêt où l'élève a déjà campé.": "windows-1252 cp437",
    "Wczoraj wieczorem zgubiłam książkę, którą pożyczył mi sąsiad Staś.": "windows-1250 ISO-8859-2 cp852",
    "Příští týden začíná škola a děti se už těší na své učitele.": "windows-1250 ISO-8859-2 mac-latin2",
    "Öğrenciler yarın sabah kütüphanede çalışmaya başlayacak.": "windows-1254 cp857",
    "Šiandien visą dieną lijo, todėl į mišką išėjome tik vėlų vakarą.": "windows-1257 ISO-8859-4 cp775",
}
CASES = [(text, lookup(name)) for text, names in SENTENCES.items() for name in names.split()]
CHINESE, _, JAPANESE, KOREAN, RUSSIAN, _, GREEK, _, _, _, GERMAN, FRENCH, POLISH, *_ = (
    f"{text}\n" for text in SENTENCES
)


def encoded(text, label):
    data = lookup(label).encode(text)
    assert lookup(label).decode(data) == text
    return data
