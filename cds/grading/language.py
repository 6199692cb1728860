"""The words by which a reply hedges, negates or abstains. Apart from "or", they are English."""

import re

from cds.grading.extraction import HedgeError

OR = r"(?:\b(?:or|oder|ou|или)\b|或|还是|または|या|또는)"
HEDGE = re.compile(
    rf"(?i){OR}|\b(?:maybe|perhaps|possibly|might|may be|could|either|both|whether|if|unless|unclear)\b"
)
NEGATION = re.compile(r"(?i)\b(?:not|never|neither|nor|cannot|unlikely|except)\b|n't\b|不是|并非")
REASON = re.compile(r"(?i)\b(?:because|since|as|given|due to|which|whereas|while)\b|因为")
_ABSTENTION = re.compile(
    r"(?i)\b(?:I (?:really )?(?:do not|don't) know|I(?: am|'m) (?:not (?:sure|certain)|unsure|unable)"
    r"|I (?:cannot|can't) (?:answer|tell|say|determine|decide|help)|no idea|hard to (?:say|tell))\b"
)


def check_not_abstaining(text: str) -> None:
    if _ABSTENTION.search(text):
        raise HedgeError
