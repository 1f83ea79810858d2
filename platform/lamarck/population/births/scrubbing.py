"""Takes personal data out of an agent's notes before they pass to another agent.

A bare number is never touched: it may be a result. It goes only when its shape, a checksum or the
word before it says what it is. Code keeps everything but mail addresses in strings and comments.
Every repetition in these patterns is bounded, so time grows with the text and no faster.
"""

import re

_MAIL = re.compile(
    r"(?<![\w.%+-])(?!git@)[\w.%+-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,6}[A-Za-z]{2,24}"
    r"(?![\w(\[@-]|\.\w|:[\w/~])"
)
_SAMPLE_DOMAIN = re.compile(
    r"[@.](example(\.\w+)?|invalid|test|localhost|png|jpe?g|svg|webp)$", re.I
)
# A valid address, so that code which parses or sends to it still runs, and reaches nobody.
_NOBODY = "someone@example.invalid"

_START, _END = r"(?<![\w.+*/=-])", r"(?![\w%]|[.,-]\d| ?[=*/+^])"
_PHONE = re.compile(
    rf"{_START}(?:(?<![\d)] )\+[1-9]\d{{0,2}}(?:[ .-]?\(\d{{1,4}}\))?(?:[ -]\d{{1,8}}){{2,5}}"
    rf"|\([2-9]\d\d\) ?[2-9]\d\d[ -]\d{{4}}|[2-9]\d\d-[2-9]\d\d-\d{{4}}){_END}"
)
_SOCIAL_SECURITY = re.compile(rf"{_START}\d{{3}}-\d\d-\d{{4}}{_END}")
_CARD = re.compile(
    rf"{_START}(?<!\d )[3-6]\d{{3}}([ -])(?:\d{{4}}\1\d{{4}}\1\d{{4}}|\d{{6}}\1\d{{5}})(?! \d){_END}"
)
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b")
_STREET = re.compile(
    r"\b\d{1,5}[A-Za-z]? (?:[A-Z][a-z]{1,20} ){1,3}"
    r"(?:Street|St|Avenue|Ave|Road|Rd|Lane|Boulevard|Blvd|Terrace)\b"
)
_LABELLED = re.compile(
    r"\b((?:(?:tele)?phone|tel|mobile|fax|whatsapp|ssn|social security|passport|credit card"
    r"|card number|account number|date of birth|dob)\b(?: (?:number|no\.?|is|on)){0,2}[ :#]{1,3})"
    r"([A-Z]{0,2}[+(]{0,2}\d[\d ()./-]{5,24}\d)",
    re.I,
)
_CODE_SPAN = re.compile(r"(`[^`]{1,500}`)")
_FENCES = ("```", "~~~")
_MIN_PHONE_DIGITS = 9
_MIN_LABELLED_DIGITS = 7


def scrub_prose(text: str) -> str:
    """For Markdown and plain text. Fenced and inline code is treated as code."""
    lines, fenced = [], False
    for line in text.splitlines(keepends=True):
        fenced ^= line.lstrip().startswith(_FENCES)
        if fenced:
            lines.append(scrub_code(line))
        else:
            parts = enumerate(_CODE_SPAN.split(line))
            lines += [scrub_code(part) if odd % 2 else _scrub_words(part) for odd, part in parts]
    return "".join(lines)


def scrub_code(text: str) -> str:
    return "".join(map(_scrub_line_of_code, text.splitlines(keepends=True)))


def _scrub_line_of_code(line: str) -> str:
    # Before the line's first quote or comment, `x@self.net` is a product of matrices.
    opening = re.search(r"""["'#]|//|^`(?=[^ ]{1,320}`$)""", line) if "@" in line else None
    if opening is None:
        return line
    return line[: opening.end()] + _without_mail(line[opening.end() :], _NOBODY)


def _scrub_words(text: str) -> str:
    text = _without_mail(text, "[email]")
    text = _LABELLED.sub(
        lambda m: m[1] + "[removed]" if len(_digits(m[2])) >= _MIN_LABELLED_DIGITS else m[0], text
    )
    text = _IBAN.sub(lambda m: "[account]" if _is_iban(m[0]) else m[0], text)
    text = _CARD.sub(lambda m: "[card]" if _passes_luhn(_digits(m[0])) else m[0], text)
    text = _PHONE.sub(
        lambda m: "[phone]" if len(_digits(m[0])) >= _MIN_PHONE_DIGITS else m[0], text
    )
    return _STREET.sub("[address]", _SOCIAL_SECURITY.sub("[removed]", text))


def _without_mail(text: str, instead: str) -> str:
    if "@" not in text:
        return text
    return _MAIL.sub(lambda m: m[0] if _SAMPLE_DOMAIN.search(m[0]) else instead, text)


def _digits(text: str) -> list[int]:
    return [int(character) for character in text if character.isdecimal()]


def _passes_luhn(digits: list[int]) -> bool:
    doubled = sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    return (sum(digits[-1::-2]) + doubled) % 10 == 0


def _is_iban(text: str) -> bool:
    compact = text.replace(" ", "")
    return int("".join(str(int(c, 36)) for c in compact[4:] + compact[:4])) % 97 == 1
