"""Takes personal data out of an agent's notes before they pass to another agent.

A bare number is never touched: it may be a result. It goes only when its shape, a checksum or the
word before it says what it is. Code loses nothing but mail addresses. Every repetition in these
patterns is bounded, so time grows with the text and no faster.
"""

import re

# Not `%s@host`, `$user@host`, `ssh user@host`, `user@host:path` or `https://user@host/`.
_MAIL = re.compile(
    r"(?:(?<=\\[nrt])|(?<![\w\\.%$+-]))(?<!ssh )(?<!//)(?!git@)(?:[\w.+-]|\\u[0-9a-f]{4}){1,64}"
    r"@(?:[A-Za-z0-9-]{1,63}\.){1,6}[A-Za-z]{2,24}(?![\w(\[@/-]|\.\w|:[\w/~])"
)
_NOBODYS = re.compile(r"[@.](example(\.\w+)?|invalid|test|localhost|png|jpe?g|svg|webp)$", re.I)
# Outside strings and comments, `x@layer.weight` is a product of matrices.
_SURELY_MAIL = re.compile(r"@(?!self\.).*\.(com|org|edu|gov|net|io|uk|de|fr)$")
_STRING_OR_COMMENT = re.compile(r"""["'#]|//""")
# A valid address, so that code which parses it or sends to it still runs, and reaches nobody.
_NOBODY = "someone@example.invalid"

# Neither end may touch arithmetic, a call's bracket or a longer number.
_START = r"(?<![\w.+*/=-])(?<!\w\()(?<![\d)] [-+*/] )"
_END = r"(?![\w%]|[.,-]\d| ?[=*/+^] ?[-\d(])"
_PHONE = re.compile(
    rf"{_START}(?:(?<![\d)] )\+[1-9]\d{{0,2}}(?:[ .-]?\(\d{{1,4}}\))?(?:[ -]\d{{1,8}}){{2,5}}"
    rf"|\([2-9]\d\d\) ?[2-9]\d\d[ -]\d{{4}}|[2-9]\d\d-[2-9]\d\d-\d{{4}}){_END}"
)
_SOCIAL_SECURITY = re.compile(rf"{_START}\d{{3}}-\d\d-\d{{4}}{_END}")
_CARD_GROUPS = r"[3-6]\d{3}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{5})"
_CARD = re.compile(rf"{_START}(?<!\d ){_CARD_GROUPS}(?! \d){_END}")
_IBAN = re.compile(r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b")
_STREET = re.compile(
    r"\b\d{1,5}[A-Za-z]? (?:[A-Z][a-z]{1,20} ){1,3}"
    r"(?:Street|St|Avenue|Ave|Road|Rd|Lane|Boulevard|Blvd|Terrace)\b"
)
_LABELLED = re.compile(
    r"\b((?:(?:tele)?phone|tel|mobile|fax|whatsapp|ssn|social security|passport|card|account number"
    r"|date of birth|dob)\b(?: (?:number|no\.?|is|on)){0,2}[ :#]{1,3})"
    r"([A-Z]{0,2}[+(]{0,2}\d[\d ()./-]{5,24}\d)",
    re.I,
)
_FENCE = re.compile(r"^( {0,12}(?:```|~~~))", re.M)
_CODE_SPAN = re.compile(r"(`[^`\n]{1,500}`)")
_MIN_PHONE_DIGITS = 9
_MIN_LABELLED_DIGITS = 7


def scrub_prose(text: str) -> str:
    """For Markdown and plain text. Fenced and inline code is treated as code."""
    # In fours: prose, an opening fence, code, a closing fence. One left open shields nothing.
    parts = _FENCE.split(text)
    for at in range(0, len(parts), 2):
        fenced = at % 4 == 2 and at + 1 < len(parts)
        parts[at] = scrub_code(parts[at]) if fenced else _scrub_paragraphs(parts[at])
    return "".join(parts)


def scrub_code(text: str) -> str:
    return "".join(map(_scrub_line_of_code, text.splitlines(keepends=True)))


def _scrub_paragraphs(text: str) -> str:
    parts = enumerate(_CODE_SPAN.split(text))
    return "".join(scrub_code(part) if at % 2 else _scrub_words(part) for at, part in parts)


def _scrub_line_of_code(line: str) -> str:
    if "@" not in line:
        return line
    opening = _STRING_OR_COMMENT.search(line)

    def scrubbed(found: re.Match[str]) -> str:
        is_mail = (opening and opening.start() < found.start()) or _SURELY_MAIL.search(found[0])
        return _NOBODY if is_mail and not _NOBODYS.search(found[0]) else found[0]

    return _MAIL.sub(scrubbed, line)


def _scrub_words(text: str) -> str:
    if "@" in text:
        text = _MAIL.sub(lambda m: m[0] if _NOBODYS.search(m[0]) else "[email]", text)
    text = _LABELLED.sub(
        lambda m: m[1] + "[removed]" if len(_digits(m[2])) >= _MIN_LABELLED_DIGITS else m[0], text
    )
    text = _IBAN.sub(lambda m: "[account]" if _is_iban(m[0]) else m[0], text)
    text = _CARD.sub(lambda m: "[card]" if _passes_luhn(_digits(m[0])) else m[0], text)
    text = _PHONE.sub(
        lambda m: "[phone]" if len(_digits(m[0])) >= _MIN_PHONE_DIGITS else m[0], text
    )
    return _STREET.sub("[address]", _SOCIAL_SECURITY.sub("[removed]", text))


def _digits(text: str) -> list[int]:
    return [int(character) for character in text if character.isdecimal()]


def _passes_luhn(digits: list[int]) -> bool:
    doubled = sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    return (sum(digits[-1::-2]) + doubled) % 10 == 0


def _is_iban(text: str) -> bool:
    compact = text.replace(" ", "")
    return int("".join(str(int(c, 36)) for c in compact[4:] + compact[:4])) % 97 == 1
