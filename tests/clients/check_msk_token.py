"""Answers each MSK token on its input with a line: when it expires, or 0 if it is not valid.

A token is valid if AWS's own signer makes the same one.
The signer is given the keys and the time, and so contacts nothing.
"""

import base64
import sys
from datetime import datetime
from unittest.mock import Mock, patch
from urllib.parse import parse_qs, urlsplit

from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.credentials import CredentialProvider, Credentials

REGION = "eu-west-1"
# By id, the secret and the session token.
KEYS = {
    "USERKEYID": ("user/secret+key", None),
    "ROLEKEYID": ("role/secret+key", "session/token+with=signs"),
}


def parse(token: str) -> tuple[str, dict[str, list[str]]]:
    """The URL up to its query, and the query without the name of the program that signed it."""
    url = base64.urlsafe_b64decode(token + "==").decode()
    query = parse_qs(urlsplit(url).query)
    del query["User-Agent"]
    return url.partition("?")[0], query


def expiry(token: str) -> int:
    given = parse(token)
    key_id = given[1]["X-Amz-Credential"][0].partition("/")[0]
    provider = Mock(CredentialProvider, load=lambda: Credentials(key_id, *KEYS[key_id]))
    signed_at = datetime.strptime(given[1]["X-Amz-Date"][0], "%Y%m%dT%H%M%SZ")
    with patch("botocore.auth.get_current_datetime", return_value=signed_at):
        sign = MSKAuthTokenProvider.generate_auth_token_from_credentials_provider
        expected, expires_at = sign(REGION, provider)
    return int(expires_at) if given == parse(expected) and "=" not in token else 0


if __name__ == "__main__":
    for line in sys.stdin:
        print(expiry(line.strip()), flush=True)
