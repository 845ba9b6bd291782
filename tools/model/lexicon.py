"""Words that receipts, forms and instruments use far more than prose does, abbreviations above all.

The lists are model-written. SHARE and SHARE_OF_NAMES are their parts of a language's words.
"""

SHARE, SHARE_OF_NAMES = 0.012, 0.03

_SQUARES = "m² m² m² m³ m³ cm² cm³ km² mm² dm³ ft² ft³ in² s² x² i² r²"
_RUSSIAN = (
    "руб коп шт кг г гр мг л мл м см мм км м² м³ с сек мин ч т тыс млн уп ул д кв тел вт квт в а гц кб мб "
    "итого сумма сдача скидка чек касса кассир наличные карта цена кол во ндс инн кпп огрн бик ккм ккт фн "
    "ооо оао зао пао ао ип рф фио ок вкл выкл да нет ошибка пароль вход выход авария норма"
)

WORDS = {
    "en": _SQUARES,
    "de": f"{_SQUARES} stück rückgeld gebühr größe straße tür störung zurück für",
    "fr": f"{_SQUARES} qté réf tél reçu espèces unité à n",
    "es": f"{_SQUARES} núm teléfono artículo año sí",
    "pt": f"{_SQUARES} preço cartão não endereço",
    "it": f"{_SQUARES} quantità qtà città sì",
    "pl": "zł zł zł zł zł gotówka płatność ilość wartość błąd hasło godz m² m³",
    "cs": "kč kč kč kč č dič ičo částka účtenka množství m² m³",
    "sk": "č dič ičo množstvo účet m² m³",
    "hu": "áfa összesen készpénz fő m² m³",
    "hr": "račun količina gotovina m² m³",
    "sl": "račun št količina m² m³",
    "ro": "preţ plată număr m² m³",
    "tr": "fiş ödeme tutarı şti aş m² m³",
    "vi": "đ đ đ vnđ tổng tiền",
    "ru": _RUSSIAN,
    "uk": "грн грн коп шт кг г л м см км хв год вул тов фоп пдв сума решта готівка чек так ні помилка",
    "be": "руб кап шт кг г л м км вул пдв",
    "bg": "лв лв ст бр кг г л м км ул гр ддс оод еоод ад егн общо сума ресто",
    "mk": "ден ден кг г л м км ул бр ддв доо вкупно",
    "sr": "дин дин рсд ком кг г л м км ул бр пдв пиб доо укупно",
    "el": "φπα αφμ δου αε επε οε τεμ τηλ κιλά γρ ευρώ σύνολο ρέστα μετρητά απόδειξη ναι όχι μ",
    "he": "ש ח שח סה כ מע מ בע ק ג ת ז יח מס טל עודף מזומן אשראי קבלה",
    "ar": "ر س د إ ج م ك هـ ريال درهم دينار جنيه كغ كم رقم المجموع الإجمالي ضريبة نقدا خطأ نعم لا",
    "th": "บาท บาท ชิ้น กก กม ซม น รวม เงินสด เงินทอน ภาษี โทร",
    "ja": "円 円 個 点 件 名 本 枚 年 月 日 時 分 秒 様 合計 小計 税込 税抜 釣銭 現金 領収書 正常 異常 完了",
    "zh-Hans": "元 元 个 件 号 年 月 日 时 分 秒 合计 数量 单价 金额 找零 现金 成功 失败 正常 报警",
    "zh-Hant": "元 元 個 件 號 年 月 日 時 分 秒 合計 數量 單價 金額 找零 現金 成功 失敗 正常",
    "ko": "원 원 개 건 명 년 월 일 시 분 초 님 합계 수량 금액 현금 카드 정상 오류 ㅋㅋ ㅋㅋㅋ ㅎㅎ ㅠㅠ",
}

# Common family names, the commonest first, and common parts of given names. Word lists have few whole names.
_NAMES = {
    "zh-Hans": (
        "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许邓韩冯曹彭曾肖田董潘袁蔡蒋余于杜叶程魏苏吕丁任卢姚沈",
        "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀英华平刚玉兰红玲文建国志海燕霞鹏辉婷雪梅宇浩欣佳俊晓小春",
    ),
    "zh-Hant": (
        "陳林黃張李王吳劉蔡楊許鄭謝洪郭邱曾廖賴徐周葉蘇莊呂江何蕭羅高",
        "志明雅婷怡君淑芬美玲家豪俊傑建宏宗翰冠宇佳慧麗華文雄惠偉秀英承恩欣",
    ),
    "ko": (
        "김이박최정강조윤장임한오서신권황안송전홍유고문양손배백허남",
        "민서지현준영수은우진윤호성희재미정연하예주동혜경상태승철숙자",
    ),
}


def names(language: str) -> dict[str, float]:
    families, parts = _NAMES.get(language, ("", ""))
    given = dict.fromkeys(parts, len(parts) / 3) | {first + second: 1 for first in parts for second in parts}
    return {
        family + name: weight / (rank + 4)
        for rank, family in enumerate(families)
        for name, weight in given.items()
    }
